"""The settings of a Databricks catalog."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, SecretStr, model_validator

from tablewatch.checks.fields import Text
from tablewatch.checks.traits import ReadPolicy, SourceTraits
from tablewatch.monitor.engines.warehouse.settings import ServerUrl, WarehouseSource
from tablewatch.monitor.sql.dialects.databricks import DatabricksDialect


def _warehouse_path(value: str) -> str:
    if not re.fullmatch(r"/?sql/1\.0/(warehouses|endpoints)/\w+", value):
        raise ValueError("write a SQL warehouse's path, like /sql/1.0/warehouses/1a2b3c")
    return value


def _unity_catalog(value: str) -> str:
    if value.lower() == "hive_metastore":
        raise ValueError("only Unity Catalog can be listed while the warehouse is stopped")
    return value.lower()


class DatabricksSource(WarehouseSource):
    """One catalog of a Databricks workspace, and the SQL warehouse that reads it."""

    type: Literal["databricks"]
    host: ServerUrl
    http_path: Annotated[Text, AfterValidator(_warehouse_path)]
    catalog: Annotated[Text, AfterValidator(_unity_catalog)]
    client_id: Text | None = None
    client_secret: SecretStr | None = None
    token: SecretStr | None = None

    engine = "tablewatch.monitor.engines.databricks.engine:DatabricksEngine"
    extra = "databricks"
    dialect = DatabricksDialect()
    traits = SourceTraits(ReadPolicy(paced=True), default_schema="default")

    @model_validator(mode="after")
    def _has_at_most_one_credential(self) -> Self:
        if (self.client_id is None) != (self.client_secret is None):
            raise ValueError('set both "client_id" and "client_secret"')
        if self.client_id and self.token:
            raise ValueError('set either "client_id" or "token"')
        return self
