"""Turns pydantic's errors into problems with a file, a line and a suggestion."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import ErrorDetails

from tablewatch.checks.fields import keyword
from tablewatch.checks.types.registry import CHECKS
from tablewatch.checks.wording import suggestion
from tablewatch.monitor.config.document import NO_VALUE, Mapping, Place, Problem, Sequence, key_path
from tablewatch.monitor.engines.registry import SOURCES

_EXPECTED = {
    "model_type": "keys and values",
    "dict_type": "keys and values",
    "tuple_type": "a list",
    "list_type": "a list",
    "string_type": "text",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "float_parsing": "a number",
    "bool_parsing": "true or false",
}


def explain(
    error: ValidationError, model: type[BaseModel], raw: Any, place: Place, path: list[str | int]
) -> Iterator[Problem]:
    """`raw` is what `model` refused, and stands at `place` under the keys `path`."""
    errors = error.errors(include_url=False)
    for details in errors:
        steps = list(details["loc"])
        here, node, owner = place, raw, model
        for number, step in enumerate(steps):
            if isinstance(node, Mapping | Sequence):
                here = node.places.get(step, here)
            if number < len(steps) - 1:
                node = _child(node, step)
                owner = _model_of(owner, step, node)
        if details["type"] == "extra_forbidden":
            key = str(steps.pop())
            keys = _settings_of(owner)
            if "tables" in keys:
                keys.append("defaults")
            hint = suggestion(key, keys) or f": use {', '.join(keys)}"
            if key.isdecimal():
                hint = ': inside { }, quote a number that has commas: "1,000"'
            message = f'unknown key "{key}"{hint}'
        elif details["type"] == "missing":
            message = f'"{steps.pop()}" is required'
        elif details["type"] == "too_short" and any(
            other["loc"][:-1] == details["loc"] for other in errors
        ):
            continue  # only because an item was refused
        else:
            message = _message(details)
        yield Problem(here, key_path([*path, *steps]), message)


def _settings_of(model: type[BaseModel]) -> list[str]:
    return [
        field.alias or name
        for name, field in model.model_fields.items()
        if SkipJsonSchema() not in field.metadata  # type: ignore[type-arg]
    ]


def _child(node: Any, step: Any) -> Any:
    if isinstance(node, list) and isinstance(step, int):
        return node[step]
    return node.get(step) if isinstance(node, dict) else None


def _model_of(owner: type[BaseModel], step: str | int, node: Any) -> type[BaseModel]:
    """The model that reads `node`, which stands under `step` in `owner`."""
    from tablewatch.monitor.alerts.receivers.registry import RECEIVERS  # slow to load

    type_ = keyword(node.get("type")) if isinstance(node, dict) else None
    for variants in (CHECKS, SOURCES, RECEIVERS):
        if isinstance(type_, str) and type_ in variants.paths:
            return variants.model(type_)
    pending = [f.annotation for name, f in owner.model_fields.items() if step == (f.alias or name)]
    while pending:
        annotation = pending.pop()
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return annotation
        pending += get_args(annotation)
    return owner


def _message(details: ErrorDetails) -> str:
    kind, given = details["type"], details["input"]
    if given is None:
        return NO_VALUE
    if kind in ("literal_error", "enum"):
        choices = details["ctx"]["expected"].replace(" or ", ", ").replace("'", "")
        hint = suggestion(str(given), choices.split(", "))
        return f'"{given}" is not one of {choices}{hint}'
    if kind in _EXPECTED:
        shown = f', not "{given}"' if isinstance(given, str) and "parsing" in kind else ""
        return f"expected {_EXPECTED[kind]}{shown}"
    if kind == "too_short":
        return f"needs at least {details['ctx']['min_length']}"
    if kind == "too_long":
        return f"has more than the limit of {details['ctx']['max_length']:,}"
    message = details["msg"].removeprefix("Value error, ")
    return message.replace("Input should", "must").replace("String should", "must")
