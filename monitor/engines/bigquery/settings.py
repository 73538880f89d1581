"""Tables in BigQuery."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tablewatch.checks.fields import Bytes, Text
from tablewatch.checks.traits import SourceTraits
from tablewatch.monitor.engines.source import Source
from tablewatch.monitor.engines.tariff import Cap, Tariff
from tablewatch.monitor.model.budget import Unit
from tablewatch.monitor.sql.dialects.bigquery import BigQueryDialect

PROJECT_ID = re.compile(r"([a-z0-9.-]+:)?[A-Za-z0-9][A-Za-z0-9_-]*")
_MOST_LABELS = 63  # BigQuery allows 64, and one is ours


def _project(value: str) -> str:
    if not PROJECT_ID.fullmatch(value):
        raise ValueError(f'"{value}" is not a project id: write it like acme-prod')
    return value


def _labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        for text in (key, value):
            if not re.fullmatch(r"[\w-]{1,63}", text) or text != text.lower():
                raise ValueError(
                    f'"{text}" cannot be in a job label:'
                    " use up to 63 lower-case letters, digits, _ and -"
                )
        if not key[0].isalpha():
            raise ValueError(f'the label "{key}" must start with a letter')
    return labels


def _endpoint(value: str) -> str:
    if not re.fullmatch(r"https?://[^\s@?#]+", value):
        raise ValueError("write it like http://127.0.0.1:9050, with no user name or password")
    return value.rstrip("/")


Project = Annotated[Text, AfterValidator(_project)]


class BigQuerySource(Source):
    """The settings of a BigQuery project, with the caps on what may be spent there."""

    type: Literal["bigquery"]
    project: Project
    location: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    billing_project: Project | None = None
    labels: Annotated[dict[Text, Text], AfterValidator(_labels)] = Field(
        default_factory=dict, max_length=_MOST_LABELS
    )
    endpoint: Annotated[str, AfterValidator(_endpoint)] | None = None
    anonymous: bool = False
    max_bytes_per_query: Bytes = 100 * 2**30
    max_bytes_per_day: Bytes = 2**40
    dollars_per_tib: float = Field(6.25, ge=0)
    concurrency: int = Field(4, ge=1, le=32)

    engine = "tablewatch.monitor.engines.bigquery.engine:BigQueryEngine"
    traits = SourceTraits(case_sensitive=True)
    dialect = BigQueryDialect()

    @model_validator(mode="after")
    def _keeps_credentials_safe(self) -> Self:
        if self.anonymous and not self.endpoint:
            raise ValueError('"anonymous" is for an emulator: set "endpoint" too')
        if self.endpoint and self.endpoint.startswith("http:") and not self.anonymous:
            raise ValueError('credentials are never sent over http: use https, or set "anonymous"')
        return self

    @property
    def slots(self) -> int:
        return self.concurrency

    @property
    def tariff(self) -> Tariff:
        return Tariff(
            Unit.BYTES,
            self.dollars_per_tib,
            Cap(self.max_bytes_per_query, "max_bytes_per_query"),
            Cap(self.max_bytes_per_day, "max_bytes_per_day"),
        )
