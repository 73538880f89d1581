"""The way from any panel that lists tables to one table's dashboard."""

from tablewatch.dashboards.panels import Json, column

TABLE_UID = "tablewatch-table"
_URL = (
    f"/d/{TABLE_UID}?var-table=${{__value.raw:percentencode}}"
    "&${datasource:queryparam}&${instance:queryparam}&${__url_time_range}"
)


def link_to_table(heading: str = "table") -> Json:
    return column(heading, {"links": [{"title": "Open this table", "url": _URL}]})
