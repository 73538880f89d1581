"""A family of settings models that a `type` key chooses between."""

from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from pydantic import GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from checks.fields import Model, keyword
from checks.wording import suggestion

M = TypeVar("M", bound=Model)


@dataclass(frozen=True, eq=False)
class Variants(Generic[M]):
    """Annotates a field. Unlike a union, it imports and builds only the models in use."""

    base: type[M]
    noun: str
    paths: dict[str, str]

    def model(self, name: str) -> type[M]:
        return _load(self.paths[name])  # type: ignore[no-any-return]

    def parse(self, value: Any, context: Any = None) -> M:
        if isinstance(value, self.base):
            return value
        settings = {"type": value} if isinstance(value, str) else value
        type = keyword(settings.get("type")) if isinstance(settings, dict) else None
        if not isinstance(type, str):
            raise ValueError(f'a {self.noun} needs a "type": one of {", ".join(self.paths)}')
        if type not in self.paths:
            hint = suggestion(type, self.paths) or f": use one of {', '.join(self.paths)}"
            raise ValueError(f'unknown {self.noun} type "{settings["type"]}"{hint}')
        return self.model(type).model_validate({**settings, "type": type}, context=context)

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda value, info: self.parse(value, info.context)
        )

    def __get_pydantic_json_schema__(self, _: Any, handler: GetJsonSchemaHandler) -> Any:
        models = [self.model(type) for type in self.paths]
        for model in models:
            model.model_rebuild()
        schemas = [handler(model.__pydantic_core_schema__) for model in models]
        return {"anyOf": [*schemas, {"enum": list(self.paths)}]}


_load = cache(resolve_name)
