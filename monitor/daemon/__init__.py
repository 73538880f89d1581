"""The daemon: it serves, follows its configuration, and leads whenever it holds the lease."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timedelta
from pathlib import Path

from waitress.server import create_server

from checks.fields import HostPort
from checks.wording import count
from monitor import config as configuration
from monitor.board import Board
from monitor.config.model import Config
from monitor.daemon import systemd
from monitor.daemon.leader import Leader
from monitor.daemon.logs import log, survived
from monitor.daemon.schedule import Scheduler, Turns
from monitor.errors import UserError
from monitor.metrics.service import Metrics
from monitor.store import Store
from monitor.store.lease import lease_on
from monitor.web.app import create_app

_STEP_SECONDS = 1
_HEARTBEAT = timedelta(seconds=5)
_STALLED_SECONDS = 60
_CLOCK_JUMP_SECONDS = 5
_STOP_SECONDS = 6


class Daemon:
    def __init__(
        self, path: Path, clock: Callable[[], datetime], listen: HostPort | None, state: str | None
    ) -> None:
        """`listen` and `state` override the configuration's."""
        self.board, self.clock = Board(), clock
        self._path, self._listen = path, listen
        self._seen = self._loaded = _signature(path)
        self._config = self._load()
        self.store = Store(state or self._config.state)
        self.metrics = Metrics(self._config.metrics, self.board)
        self._scheduler = Scheduler()
        self._leader: Leader | None = None
        self._beaten = time.monotonic()
        self._offset = self._clock_offset()
        self._reload_asked = self._stop_asked = False

    def ask_to_reload(self) -> None:
        self._reload_asked = True

    def ask_to_stop(self) -> None:
        self._stop_asked = True

    def unhealthy(self) -> str | None:
        silence = time.monotonic() - self._beaten
        return (
            f"the scheduler has stalled for {silence:.0f}s" if silence > _STALLED_SECONDS else None
        )

    def unready(self) -> str | None:
        return self.unhealthy() or (None if self.board.leader else "this replica is not the leader")

    def serve(self) -> None:
        """Returns once asked to stop."""
        with ExitStack() as stack:
            stack.enter_context(closing(self.store))
            self._lease = lease_on(self.store)
            stack.callback(self._release)
            self._serve_http()
            self.metrics.start()
            stack.callback(self.metrics.stop)
            self._scheduler.add(Turns(_HEARTBEAT), self._beat)
            self._scheduler.start()
            stack.callback(self._scheduler.stop)
            stack.callback(self._step_down, _STOP_SECONDS)
            self._beat(self.clock())
            self._elect()
            if not self._leader:
                log.info("another replica leads; standing by")
            systemd.notify("READY=1")
            while self._pause():
                with survived("keep the lease"):
                    self._elect()
                with survived("reload"):
                    self._follow_configuration()
                self._follow_clock()
            log.info("stopping")
            systemd.notify("STOPPING=1")

    def _pause(self) -> bool:
        """Sleeps in short naps, since a signal handler can safely do no more than set a flag."""
        for _ in range(10):
            if not self._stop_asked and not self._reload_asked:
                time.sleep(_STEP_SECONDS / 10)
        return not self._stop_asked

    def _serve_http(self) -> None:
        address = self._listen or self._config.listen
        try:
            server = create_server(
                create_app(self),
                host=address.host,
                port=address.port,
                ident="tablewatch",
                threads=6,
                max_request_body_size=1_024,
                asyncore_use_poll=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "no such host")
            raise UserError(f'cannot listen on {address}: {cause}; change "listen"') from None
        threading.Thread(target=server.run, name="http", daemon=True).start()
        port = int(getattr(server, "effective_port", address.port))
        log.info("serving http://%s", address._replace(port=port))

    def _elect(self) -> None:
        if self._leader and not self._lease.held:
            log.warning("lost the lease; standing by")
            self._step_down(0)
        self._lease.renew()
        if self._lease.held and not self._leader:
            parts = self.store, self._lease, self.board, self.metrics, self._scheduler
            self._leader = Leader(self._config, *parts, self.clock)
            try:
                self._leader.start()
            except BaseException:
                self._step_down(0)
                raise
            self.board.leader = True
            log.info("leading: watching %s", count(len(self.board.tables), "table"))

    def _step_down(self, seconds: float) -> None:
        leader, self._leader, self.board.leader = self._leader, None, False
        if leader:
            leader.stop(seconds)
            self.board.clear()

    def _release(self) -> None:
        with survived("release the lease"):
            self._lease.release()

    def _beat(self, _: datetime) -> None:
        self._beaten, self.board.heartbeat = time.monotonic(), self.clock()
        self.board.heartbeats += 1
        self.metrics.beat()
        systemd.notify("WATCHDOG=1")

    def _follow_clock(self) -> None:
        before, self._offset = self._offset, self._clock_offset()
        if abs(jump := self._offset - before) > _CLOCK_JUMP_SECONDS:
            log.warning("the clock jumped by %+.0fs", jump)
            if jump < 0:
                self._scheduler.realign()

    def _clock_offset(self) -> float:
        return self.clock().timestamp() - time.monotonic()

    def _follow_configuration(self) -> None:
        # A change counts once it has stood for a step, so that a half-saved file is not read.
        before, self._seen = self._seen, _signature(self._path)
        if self._reload_asked or self._loaded != self._seen == before:
            self._reload_asked, self._loaded = False, self._seen
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1_000}")
            try:
                self._reload()
            finally:
                systemd.notify("READY=1")

    def _reload(self) -> None:
        try:
            config = self._load()
            self.metrics.configure(config.metrics)
        except UserError as error:
            self.board.config_errors = str(error).splitlines()
            for problem in self.board.config_errors:
                log.error("keeping the old configuration: %s", problem)
            return
        for key in ("state", "listen"):
            if getattr(config, key) != getattr(self._config, key):
                log.warning('a new "%s" takes effect only after a restart', key)
        self._config, self.board.config_errors = config, []
        if self._leader:
            self._leader.configure(config)
        log.info("reloaded %s", self._path)

    def _load(self) -> Config:
        started = time.monotonic()
        config = configuration.load(self._path)
        self.board.config_load_seconds = time.monotonic() - started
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
