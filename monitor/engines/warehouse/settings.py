"""The settings that every warehouse has."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from tablewatch.checks.fields import Duration, Text
from tablewatch.monitor.engines.server.settings import ServerSource
from tablewatch.monitor.engines.tariff import Cap, Tariff
from tablewatch.monitor.model.budget import Unit


def _server_url(value: str) -> str:
    url = (value if "://" in value else f"https://{value}").rstrip("/")
    found = re.fullmatch(r"(https?)://([\w.-]+)(:[1-9]\d{0,3}|:[1-5]\d{4}|:6[0-4]\d{3})?", url)
    if not found:
        raise ValueError("write only the host's name, with no path, user name or password")
    if found[1] == "http" and found[2] not in ("127.0.0.1", "localhost"):
        raise ValueError("credentials are never sent over http: use https")
    return url


ServerUrl = Annotated[Text, AfterValidator(_server_url)]
"""A URL with no path. Only an emulator on this machine is reached without TLS."""


class WarehouseSource(ServerSource):
    """The settings of a warehouse, with the limits on how much of its time may be used."""

    wake_every: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(hours=1)
    """The least time from one of the daemon's uses of the warehouse to the next."""
    max_time_per_day: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(hours=6)
    dollars_per_hour: float = Field(3, ge=0)

    @property
    def tariff(self) -> Tariff:
        cap = Cap(round(self.max_time_per_day.total_seconds()), "max_time_per_day")
        return Tariff(Unit.SECONDS, self.dollars_per_hour, per_query=cap, per_day=cap)
