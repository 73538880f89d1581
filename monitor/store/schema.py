"""The store's tables. A change here needs a migration, and a new `VERSION`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
)

VERSION = "0006"
VERSION_TABLE = "tablewatch_version"

metadata = MetaData()


class Instant(TypeDecorator[datetime]):
    """An aware datetime, kept in UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


version = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))

# The cache. One row holds a measure's series: each partition's fingerprint and cells, by span.
measurements = Table(
    "measurements",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("measure", Text, primary_key=True),
    Column("series", JSON, nullable=False),
    Column("saved_at", Instant, nullable=False),
)

# One row holds what a check has seen of a measure: each partition's observation, by span.
observations = Table(
    "observations",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("series", JSON, nullable=False),
)

# The latest time as of which a table was observed. A pass at an earlier time records nothing.
last_passes = Table(
    "last_passes",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("at", Instant, nullable=False),
)

# A table's last results, which hold while it and its `definition` are unchanged.
last_results = Table(
    "last_results",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("document", JSON, nullable=False),
)

# What checks remembered in format 1. A table's rows leave when it is first watched.
memories = Table(
    "memories",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("check_name", Text, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("memory", JSON, nullable=False),
)

# What `accept` records: a partition's label, or the name of a check whose past it cleared.
acceptances = Table(
    "acceptances",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("partition_label", Text, primary_key=True),
    Column("check_name", Text, primary_key=True),
    Column("reason", Text, nullable=False),
    Column("accepted_at", Instant, nullable=False),
    Column("author", Text),
)

notes = Table(
    "notes",
    metadata,
    Column("source", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("note", JSON, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("source", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("total", BigInteger, nullable=False),
)

costs = Table(
    "costs",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("queries", BigInteger, nullable=False),
    Column("bytes_billed", BigInteger, nullable=False),
)

# A row each time that a check's status, or its partitions at fault, change.
changes = Table(
    "changes",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("table_id", Text, nullable=False),
    Column("check_name", Text, nullable=False),
    Column("at", Instant, nullable=False),
    Column("status", Text, nullable=False),
    Column("value", Float),
    Column("partitions", JSON, nullable=False),
    Column("message", Text, nullable=False),
    Index("changes_by_table", "table_id", "check_name", "id"),
)

lease = Table(
    "lease",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("holder", Text, nullable=False),
    Column("expires_at", Instant, nullable=False),
)

# `document` is the whole incident. The other columns repeat what the status page selects by.
incidents = Table(
    "incidents",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("subject", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("closed_at", Instant),
    Column("document", JSON, nullable=False),
    Index("incidents_by_closing", "closed_at"),
)

# What a channel has been told about one incident, or about a group of them.
threads = Table(
    "threads",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("document", JSON, nullable=False),
)

# A message waits here until it has a `sent_at`, and then stays for the status page.
outbox = Table(
    "outbox",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("thread", BigInteger),
    Column("kind", Text, nullable=False),
    Column("sent_at", Instant),
    Column("document", JSON, nullable=False),
    Index("outbox_by_thread", "thread"),
)

silences = Table(
    "silences",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("glob", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("ends_at", Instant, nullable=False),
    Column("check_name", Text),
    Column("author", Text),
    Column("began_at", Instant),
    sqlite_autoincrement=True,
)

# A request waits here until the leader has carried it out.
inbox = Table(
    "inbox",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("kind", Text, nullable=False),
    Column("document", JSON, nullable=False),
)

# What OpenLineage events have told of each run of a job. Learned lineage comes from these.
job_runs = Table(
    "job_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("document", JSON, nullable=False),
)

# A table that is or was watched, and how far its partitions have been graded.
graded_tables = Table(
    "graded_tables",
    metadata,
    Column("table_id", Text, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("owners", Text, nullable=False),  # one a line
    Column("tier", Integer),
    Column("watched", Boolean, nullable=False),
    Column("step", BigInteger, nullable=False),
    Column("first_point", BigInteger, nullable=False),
    Column("last_point", BigInteger),
    Column("next_point", BigInteger, nullable=False),
    Column("slack", BigInteger, nullable=False),
    Column("marks", JSON, nullable=False),
)

# Every table's grades on one day, as `monitor.reliability.tallies` packs them.
graded_days = Table(
    "graded_days",
    metadata,
    Column("day", Date, primary_key=True),
    Column("tally", LargeBinary, nullable=False),
)

# What reports read of an incident. The index holds all of it, in the order in which they sum it.
incident_times = Table(
    "incident_times",
    metadata,
    Column("incident", BigInteger, primary_key=True, autoincrement=False),
    Column("subject", Text, nullable=False),
    Column("opened_at", Instant, nullable=False),
    Column("seconds_to_acknowledge", Integer),
    Column("seconds_to_recover", Integer),
    Index(
        "incident_times_by_subject",
        *("subject", "opened_at", "seconds_to_acknowledge", "seconds_to_recover"),
    ),
)

# Each check of an incident's subject that was at fault at any time in it.
incident_checks = Table(
    "incident_checks",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("check_name", Text, primary_key=True),
    Column("incident", BigInteger, primary_key=True),
    Column("opened_at", Instant, nullable=False),
    sqlite_with_rowid=False,
)
