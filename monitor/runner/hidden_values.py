"""Takes back what was stored about a column's values before they were hidden."""

import json
import re
from contextlib import suppress

from tablewatch.checks.causes.measures import Categories
from tablewatch.checks.disclosure import is_hidden
from tablewatch.checks.profile.summaries import NumberSummary, TextSummary
from tablewatch.checks.schema import ColumnError, Schema
from tablewatch.checks.segments.measures import BySegment
from tablewatch.checks.table import Table
from tablewatch.monitor.store.records import Record

_REVEALING = "|".join(
    kind.stored_as for kind in (NumberSummary, TextSummary, Categories, BySegment)
)
_WITH_VALUES = re.compile(rf"({_REVEALING})(?={{)")


def erasures(table: Table, schema: Schema, stored: Record) -> Record:
    """An empty series in the place of each that holds values of a hidden column."""

    def is_revealing(key: str) -> bool:
        if not (found := _WITH_VALUES.search(key)):
            return False
        arguments, _ = json.JSONDecoder().raw_decode(key, found.end())
        with suppress(ColumnError):  # the column was dropped
            is_now_hidden = is_hidden(arguments["column"], schema, table.hide_values)
            return is_now_hidden and not arguments.get("hidden")
        return False

    return Record(
        {key: {} for key, series in stored.cache.items() if series and is_revealing(key)},
        {key: {} for key, past in stored.observations.items() if past and is_revealing(key)},
    )
