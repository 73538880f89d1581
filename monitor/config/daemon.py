"""The top level of the whole configuration, whose sections are slow to load."""

from typing import Any

from pydantic import Field

from tablewatch.checks.fields import Address, HostPort
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.auth.settings import AuthSettings
from tablewatch.monitor.config.model import Config
from tablewatch.monitor.events.settings import EventSettings
from tablewatch.monitor.metrics.settings import MetricsSettings


class DaemonConfig(Config):
    """A whole configuration: also how the daemon alerts, and what it serves."""

    listen: Address = HostPort("127.0.0.1", 9877)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    auth: AuthSettings = Field(default_factory=AuthSettings)
    events: EventSettings = Field(default_factory=EventSettings)
    metrics: MetricsSettings = Field(default_factory=MetricsSettings)


def json_schema() -> dict[str, Any]:
    """For editors. Any table key may come from `defaults`, so only `name` is required."""
    schema = DaemonConfig.model_json_schema()
    table = schema["$defs"]["Table"]
    table["required"] = ["name"]
    schema["properties"]["defaults"] = {**table, "title": "Defaults", "required": []}
    schema["properties"]["tables"]["items"] = {
        "anyOf": [{"$ref": "#/$defs/Table"}, {"type": "string"}]
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
