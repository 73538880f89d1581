"""Reads label matchers as they arrive from a shell, which may have taken their quotes."""

import json
import re

_MATCHER = re.compile(
    r"""\s* (?P<label>[a-zA-Z_]\w*) \s* (?P<operator>=~|!~|!=|=) \s*
    (?: (?P<quote>["']) (?P<quoted>(?:\\.|(?!(?P=quote))[^\\])*) (?P=quote)
      | `(?P<raw>[^`]*)`
      | (?P<bare>[^\s,"'`{}=~]+)
    ) \s* (?:,|$)""",
    re.VERBOSE | re.ASCII,
)
_ONLY_IN_RE2 = r"\\[pP](\w|\{\^?\w+\})|\[:\^?[a-z]+:\]"
_NOT_IN_RE2 = r"\(\?(?:[=!>#(]|<[=!]|P=)|(?<!\\)\\[1-9Z]|(?<!\\)[*+?]\+"


def parse(text: str) -> str:
    """The matchers in PromQL, without braces."""
    rest = text.strip()
    rest = rest[1:-1].strip() if rest.startswith("{") and rest.endswith("}") else rest
    matchers: list[str] = []
    while rest or not matchers:
        found = _MATCHER.match(rest)
        if not found or found["label"] == "__name__":
            raise ValueError(f'{text!r} is not a list of label matchers, such as job="tablewatch"')
        value = (
            found["bare"] or found["raw"] or re.sub(r"""\\([\\"'])""", r"\1", found["quoted"] or "")
        )
        if "~" in found["operator"] and not _is_regex(value):
            raise ValueError(f"{value!r} is not a regular expression that Prometheus accepts")
        matchers.append(found["label"] + found["operator"] + json.dumps(value, ensure_ascii=False))
        rest = rest[found.end() :]
    return ", ".join(matchers)


def _is_regex(pattern: str) -> bool:
    try:
        re.compile(re.sub(_ONLY_IN_RE2, "x", pattern))
    except re.error:
        return False
    return not re.search(_NOT_IN_RE2, pattern)
