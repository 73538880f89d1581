"""Notes the time of a table's last load, by which `carried_times` compares it with others."""

from contextlib import suppress
from datetime import datetime, timedelta

from tablewatch.monitor.discovery import queries
from tablewatch.monitor.discovery.study import Study
from tablewatch.monitor.model.errors import BadQuery

_LAG = timedelta(days=3)
"""A model may lack the newest loads."""


def note_last_load(study: Study, at: datetime) -> None:
    column = study.table.load_time(study.schema)
    if study.earlier and study.earlier.last_load:  # it is compared as of its first look
        study.inferred.last_load = study.earlier.last_load
    elif study.reader and column:
        before = (at - _LAG).replace(hour=0, minute=0, second=0, microsecond=0)
        with suppress(BadQuery):
            sql = queries.last_time(study.table_sql(None), column, before)
            (found,) = study.reader.read(study.layout, sql, 1)
            study.inferred.last_load = int(found[0])
