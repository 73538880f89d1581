"""The parts of dbt's manifest.json that matter here."""

from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

OLDEST_VERSION = 11
"""Of the manifest's schema. dbt 1.7 writes it."""
Keys = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class Dependencies(_Part):
    """What a node reads."""

    nodes: tuple[str, ...] = ()


class GenericTest(_Part):
    """Which generic test a node calls, and with what. Jinja in the arguments is not rendered."""

    name: str = ""
    namespace: str | None = None
    arguments: Keys = Field(default_factory=dict, validation_alias=AliasChoices("kwargs"))


class Node(_Part):
    """A model, seed, snapshot, source table or test."""

    unique_id: str
    resource_type: str
    name: str
    package_name: str = ""
    config: Keys = Field(default_factory=dict)
    depends_on: Dependencies = Dependencies()

    database: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    tags: tuple[str, ...] = ()
    meta: dict[str, Any] | None = None
    columns: dict[str, Keys] | None = None

    source_name: str | None = None
    source_meta: dict[str, Any] | None = None
    loaded_at_field: str | None = None
    loaded_at_query: str | None = None
    freshness: dict[str, Any] | None = None

    test_metadata: GenericTest | None = None
    attached_node: str | None = None
    raw_code: str | None = None
    compiled_code: str | None = None

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"

    @property
    def table_name(self) -> str:
        return self.identifier or self.alias or self.name

    @property
    def all_meta(self) -> dict[str, Any]:
        """dbt 1.10 moved `meta` under `config`. A source's tables inherit the source's."""
        return (self.source_meta or {}) | (self.meta or {}) | (self.config.get("meta") or {})


class Exposure(_Part):
    """A dashboard, application or other use of the tables."""

    name: str
    label: str | None = None
    type: str
    depends_on: Dependencies = Dependencies()


class Group(_Part):
    """Some models that have one owner."""

    name: str
    owner: Keys = Field(default_factory=dict)


class Macro(_Part):
    """A macro, such as the one behind a generic test."""

    name: str
    package_name: str
    macro_sql: str = ""


class Metadata(_Part):
    """What wrote a manifest."""

    dbt_schema_version: Annotated[str, Field(pattern=r"/manifest/v\d+\.json$")]
    dbt_version: str = ""
    adapter_type: str | None = None

    @property
    def version(self) -> int:
        return int(self.dbt_schema_version.rpartition("/v")[2].removesuffix(".json"))


class Manifest(_Part):
    """A dbt project as dbt last parsed it, less whatever is disabled."""

    metadata: Metadata
    nodes: dict[str, Node]
    sources: dict[str, Node] = Field(default_factory=dict)
    exposures: dict[str, Exposure] = Field(default_factory=dict)
    groups: dict[str, Group] = Field(default_factory=dict)
    macros: dict[str, Macro] = Field(default_factory=dict)
