"""Rewrites the generated tables in a page of the manual."""

import re


def with_rows(page, heading, rows):
    """The page with new rows in its one table whose first heading is `heading`."""
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page, found = re.subn(rf"(\| {heading} \|.*\n\|-.*\n)(\|.*\n)*", rf"\g<1>{body}", page)
    assert found == 1
    return page
