"""Tables in a PostgreSQL database."""

from typing import Literal

from tablewatch.checks.traits import DATABASE_READS, SourceTraits
from tablewatch.monitor.engines.server.settings import UrlSource
from tablewatch.monitor.sql.dialects.postgres import PostgresDialect


class PostgresSource(UrlSource):
    """One database of a PostgreSQL primary or standby. The URL is libpq's."""

    type: Literal["postgres"]

    engine = "tablewatch.monitor.engines.postgres.engine:PostgresEngine"
    extra = "postgres"
    schemes = ("postgresql", "postgres")
    dialect = PostgresDialect()
    traits = SourceTraits(DATABASE_READS, default_schema="public")
