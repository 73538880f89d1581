"""The settings of a Snowflake database."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, SecretStr, model_validator

from tablewatch.checks.fields import Text
from tablewatch.checks.traits import ReadPolicy, SourceTraits
from tablewatch.monitor.engines.source import RelativePath
from tablewatch.monitor.engines.warehouse.settings import ServerUrl, WarehouseSource
from tablewatch.monitor.sql.dialects.snowflake import SnowflakeDialect


def _account(value: str) -> str:
    if not re.fullmatch(r"[\w.-]+", value) or "snowflakecomputing" in value:
        raise ValueError("write the account's identifier, like acme-prod, and not its address")
    return value


def stored_name(written: str) -> str:
    """Snowflake keeps a name in capitals, unless it is written in double quotes."""
    quoted = re.fullmatch(r'"(.+)"', written)
    return quoted[1].replace('""', '"') if quoted else written.upper()


class SnowflakeSource(WarehouseSource):
    """One database of a Snowflake account, and the warehouse that reads it."""

    type: Literal["snowflake"]
    account: Annotated[Text, AfterValidator(_account)]
    user: Text
    database: Text
    warehouse: Text
    role: Text | None = None
    private_key_file: RelativePath | None = None
    private_key_passphrase: SecretStr | None = None
    token: SecretStr | None = None
    endpoint: ServerUrl | None = None

    engine = "tablewatch.monitor.engines.snowflake.engine:SnowflakeEngine"
    extra = "snowflake"
    dialect = SnowflakeDialect()
    traits = SourceTraits(ReadPolicy(paced=True), default_schema="PUBLIC")

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if (self.private_key_file is None) == (self.token is None):
            raise ValueError('set either "private_key_file" or "token"')
        if self.private_key_file and "PRIVATE KEY" in str(self.private_key_file):
            raise ValueError('"private_key_file" is the path of the key, and not the key itself')
        return self
