"""Looks for a Hive table's ready flags in its storage, because Trino hides such files."""

import re
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote as escape

from tablewatch.monitor.engines.hive import Keys
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.trino.hive_tables import time_keys
from tablewatch.monitor.engines.trino.table import TrinoTable, quote
from tablewatch.monitor.model.errors import SourceError, missing_extra


class ReadyFlags:
    """The ready flags that one table's partitions were seen to have."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def mark(self, target: TrinoTable, layout: Layout, flag: str, at: datetime) -> Layout:
        if not time_keys(target):
            raise SourceError('"ready_flag" needs a "partition" on the table\'s partition keys')
        with missing_extra("cloud", SourceError):
            from pyarrow import fs

        first = target.keys[0]
        sample = target.fetch(
            f'SELECT "$path" FROM {target.relation()} WHERE {quote(first)} IS NOT NULL LIMIT 1'
        )
        if not sample:  # only a data file tells where the table is
            return replace(layout, pieces=[replace(p, ready=False) for p in layout.pieces])
        found = re.match(rf"(\w+):(?://([^/]*))?(/.*?)/{re.escape(first)}=", sample[0][0])
        if not found:
            raise SourceError(f'"ready_flag" needs partitions in folders named {first}=...')
        scheme, host, root = re.sub("^s3[an]$", "s3", found[1]), found[2] or "", found[3]
        pieces, since = layout.pieces, target.table.calendar.judged_from(at)
        try:
            storage, base = fs.FileSystem.from_uri(f"{scheme}://{host}/")
            folder = base.rstrip("/") + root
            storage.get_file_info(fs.FileSelector(folder))  # raises if it is out of sight
            paths = [{f"{folder}/{s}/{flag}" for s in _spellings(p.files[0])} for p in pieces]
            for piece, each in zip(pieces, paths, strict=True):
                if piece.span.end > since:  # a rerun takes the flag away
                    self._seen -= each
            unknown = [path for each in paths if self._seen.isdisjoint(each) for path in each]
            self._seen.update(e.path for e in storage.get_file_info(unknown) if e.is_file)
        except (OSError, ValueError) as error:
            raise SourceError(
                f"Trino hides {flag}, and tablewatch cannot look for it in"
                f" {scheme}://{host}{root} itself: {error}"
            ) from None
        flagged = (not self._seen.isdisjoint(each) for each in paths)
        marked = [replace(p, ready=ready) for p, ready in zip(pieces, flagged, strict=True)]
        return replace(layout, pieces=marked)


def _spellings(keys: Keys) -> set[str]:
    """Trino reports the integer key in `month=01` as 1."""
    return {"/".join(f"{k}={_in_path(v, digits)}" for k, v in keys.items()) for digits in (1, 2)}


def _in_path(value: str | None, digits: int) -> str:
    if value is None:
        return "__HIVE_DEFAULT_PARTITION__"
    return value.zfill(digits) if value.isdecimal() else escape(value, safe=" +,@")
