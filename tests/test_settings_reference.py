"""Run this module to rewrite the tables in docs/settings.md from the models."""

from datetime import timedelta
from pathlib import Path
from typing import get_args

from pydantic import ByteSize
from pydantic.json_schema import SkipJsonSchema

from tablewatch.checks import wording
from tablewatch.checks.check import Check
from tablewatch.checks.fields import HostPort, Model
from tablewatch.checks.types.registry import CHECKS
from tablewatch.monitor.alerts.receivers.receiver import Receiver
from tablewatch.monitor.alerts.receivers.registry import RECEIVERS
from tablewatch.monitor.config.daemon import DaemonConfig
from tablewatch.monitor.engines.registry import SOURCES
from tablewatch.monitor.engines.source import Source
from tests.doc_tables import with_rows

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
WEEK = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def keys_of(model):
    """The fields that a user can set, by the names that a user writes."""
    return {
        field.alias or name: field
        for name, field in model.model_fields.items()
        if name != "type" and not any(isinstance(m, SkipJsonSchema) for m in field.metadata)
    }


def default_of(key, field):
    """As a user would write it. Empty if there is none, or if it is no single value."""
    default = None if field.default_factory else field.default
    if key == "weekday":
        return WEEK[default]
    if isinstance(default, bool):
        return str(default).lower()
    if isinstance(default, timedelta):
        return wording.duration(default).replace(" ", "")
    if key == "memory_limit" or key.startswith("max_bytes_"):
        return ByteSize(default).human_readable().replace(".0", "")
    if isinstance(default, HostPort):
        return f"{default.host}:{default.port}"
    if default is None or isinstance(default, tuple | frozenset | dict | Model):
        return ""
    return f"{default:g}" if isinstance(default, float) else str(default)


def row(label, keys):
    required, optional = [], []
    for key, field in keys.items():
        if field.is_required():
            required.append(f"`{key}`")
        else:
            default = default_of(key, field)
            optional.append(f"`{key}: {default}`" if default else f"`{key}`")
    return label, ", ".join(required), ", ".join(optional)


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return [annotation]
    return [model for part in get_args(annotation) for model in models_in(part)]


def nested_rows(path, keys):
    for key, field in keys.items():
        for model in models_in(field.annotation):
            if not issubclass(model, Check | Source | Receiver):
                yield row(f"`{path}{key}`", keys_of(model))
                yield from nested_rows(f"{path}{key}.", keys_of(model))


def variant_rows(variants, base):
    """The keys that all share, and then what each type adds to them or changes."""
    shared = keys_of(base)
    if shared:
        yield row("Every type", shared)
    for name in variants.paths:
        own = {
            key: field
            for key, field in keys_of(variants.model(name)).items()
            if key not in shared or field.default != shared[key].default
        }
        yield row(f"`{name}`", own)
        yield from nested_rows(f"{name}.", own)


def with_current_tables(page):
    tables = {
        "Section": [
            row("The file", keys_of(DaemonConfig)),
            *nested_rows("", keys_of(DaemonConfig)),
        ],
        "Check": variant_rows(CHECKS, Check),
        "Source": variant_rows(SOURCES, Source),
        "Receiver": variant_rows(RECEIVERS, Receiver),
    }
    for heading, rows in tables.items():
        page = with_rows(page, heading, rows)
    return page


def test_the_docs_list_every_setting():
    page = PAGE.read_text()
    assert page == with_current_tables(page), "run: python -m tests.test_settings_reference"


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text()))
