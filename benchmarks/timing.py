"""Times whole processes."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

WORK = Path(os.environ.get("TABLEWATCH_BENCH_DIR", Path(__file__).parent / ".work")).absolute()
"""Keeps generated data and the peers' environments between runs."""
TABLEWATCH = str(Path(sys.executable).with_name("tablewatch"))
AT = "2026-07-01T12:00Z"
_INSTALLED = {"PYTHONDONTWRITEBYTECODE": ""}
"""A checkout's bytecode must be cached, as an installed program's is."""
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
code, megabytes = os.waitstatus_to_exitcode(status), usage.ru_maxrss / 1024
print(f"\\n{code} {seconds} {megabytes} {cpu_seconds}", end="", file=sys.stderr)
"""
"""A child's peak memory starts at its parent's, so a small process stands between them."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str
    cpu_seconds: float = 0

    @property
    def json(self):
        return json.loads(self.output.splitlines()[-1])

    @property
    def cpu(self) -> str:
        return f"{self.cpu_seconds:.2f} s, {self.megabytes:,.0f} MB"

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def cpu_seconds(pid: int) -> float:
    """Of a running process."""
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid(3)


def timed(*command, cwd=None, env=None, allowed=(0, 1)) -> Timing:
    child = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | _INSTALLED | (env or {}),
    )
    if child.returncode:
        sys.exit(f"{command} did not start:\n{child.stderr}")
    errors, _, figures = child.stderr.rpartition("\n")
    code, seconds, megabytes, cpu_seconds = map(float, figures.split())
    if code not in allowed:
        sys.exit(f"{command} exited with {code:.0f}:\n{errors}{child.stdout[:2000]}")
    return Timing(seconds, megabytes, child.stdout, cpu_seconds)


def typical(timings: list[Timing]) -> Timing:
    seconds, megabytes = median(t.seconds for t in timings), median(t.megabytes for t in timings)
    return Timing(seconds, megabytes, timings[-1].output)


def check(config: Path, fresh: bool = True, at: str = AT) -> Timing:
    """`tablewatch check`; if `fresh`, with no store, as on a first pass."""
    for file in config.parent.glob(".tablewatch/*") if fresh else ():
        file.unlink()
    return timed(TABLEWATCH, "check", "-c", config, "--at", at, "--format", "json")


def configure(folder: Path, source: dict, tables: list[dict], **settings) -> Path:
    import yaml

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "tablewatch.yaml"
    document = json.loads(json.dumps({"sources": {"bench": source}, "tables": tables, **settings}))
    path.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))
    return path


def print_table(rows: list[list[str]]) -> None:
    """As Markdown, with the first row as its head."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
