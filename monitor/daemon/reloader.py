"""Follows the configuration's files and manifests, and holds the last good configuration."""

import time
from contextlib import suppress
from pathlib import Path

from tablewatch.checks.fields import HostPort
from tablewatch.checks.wording import printable
from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.config.daemon import DaemonConfig
from tablewatch.monitor.daemon import systemd
from tablewatch.monitor.daemon.logs import log
from tablewatch.monitor.dbt.manifest_reader import ManifestReader
from tablewatch.monitor.dbt.manifest_watch import ManifestWatch
from tablewatch.monitor.metrics.service import Metrics
from tablewatch.monitor.model.errors import UserError

_REFUSED = "keeping the old configuration"
_LONGEST_STATUS = 500  # systemd drops a message of over 4 KiB, and READY with it


class Reloader:
    """The holder of the last good configuration, and of why a newer one was refused."""

    def __init__(self, path: Path, listen: HostPort | None) -> None:
        self._path, self._listen = path, listen
        self._reader = ManifestReader()
        self.errors: list[str] = []
        self.load_seconds = 0.0
        self._loaded = _signature(path)
        self.config = self._load()
        self._manifests = ManifestWatch(self.config.dbt)
        self._seen = self._loaded = [*self._loaded, *(r.version for r in self.config.dbt_reports)]
        self._listen = listen or self.config.listen  # links must go on leading to this process

    def follow(self, metrics: Metrics, forced: bool) -> None:
        """A change counts once two calls have seen it, so that a half-saved file is not read."""
        before, self._seen = self._seen, [*_signature(self._path), *self._manifests.versions()]
        if forced or self._loaded != self._seen == before:
            self._loaded = self._seen
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1_000}")
            try:
                self._reload(metrics)
            finally:
                refusal = f"{_REFUSED}: {printable(self.errors[0])}" if self.errors else ""
                systemd.notify("READY=1", f"STATUS={refusal[:_LONGEST_STATUS]}")

    def _reload(self, metrics: Metrics) -> None:
        try:
            config = self._load()
            metrics.configure(config.metrics)
        except UserError as error:
            self.errors = str(error).splitlines()
            for problem in self.errors:
                log.error("%s: %s", _REFUSED, problem)
            return
        for key in ("state", "listen"):
            if getattr(config, key) != getattr(self.config, key):
                log.warning('a new "%s" takes effect only after a restart', key)
        if config.dbt != self.config.dbt:
            self._manifests = ManifestWatch(config.dbt)
        self.config, self.errors = config, []
        log.info("reloaded %s", self._path)

    def _load(self) -> DaemonConfig:
        started = time.monotonic()
        config = configuration.load(self._path, manifests=self._reader)
        self.load_seconds = time.monotonic() - started
        for report in config.dbt_reports:
            hint = '; "tablewatch validate" lists what is left out' if report.left_out else ""
            log.info("%s%s", report, hint)
        alerts = config.alerts.served_at(self._listen or config.listen)
        return config.model_copy(update={"alerts": alerts})


def _signature(path: Path) -> list[object]:
    """Follows links, so it changes when Kubernetes swaps a ConfigMap's folder."""
    marks: list[object] = []
    for file in configuration.files(path):
        with suppress(OSError):
            stat = file.stat()
            marks.append((file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return marks
