import subprocess
import time

import pytest

from tests.daemon import TABLEWATCH, daemon
from tests.integration.faults.rig import wait_for_runs

ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
PAST_A_LIMIT = {
    "size": ("# padding\n" * 1_700_000, "MiB"),
    "nesting": ("tables: " + "[" * 100_000 + "]" * 100_000, "nest"),
    "aliases": (ALIASES, "alias"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_configuration_past_a_limit_is_refused(tmp_path, limit):
    text, word = PAST_A_LIMIT[limit]
    (path := tmp_path / "tablewatch.yaml").write_text(text)
    started = time.monotonic()
    command = [*TABLEWATCH, "run", "-c", path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    print(f"\nrefused for {limit}: {time.monotonic() - started:.1f} s")
    (error,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert word in error.removeprefix(str(path))


@pytest.mark.parametrize("given", [".", "tablewatch.yaml"])
def test_a_swapped_config_map_is_reloaded(lake, given):
    mount, versions = lake.folder / "mount", iter(range(9))
    lake.write("u")

    def deliver(text):
        """As the kubelet does: a new folder, and then one rename of the link to it."""
        (folder := mount / f"..{next(versions)}").mkdir(parents=True)
        (folder / "tablewatch.yaml").write_text(text)
        (mount / "..data_tmp").symlink_to(folder.name)
        (mount / "..data_tmp").replace(mount / "..data")

    deliver(lake.watch("t").read_text())
    (mount / "tablewatch.yaml").symlink_to("..data/tablewatch.yaml")
    with daemon(mount / given) as process:
        deliver(lake.watch("u").read_text())
        process.wait_until(lambda: process.statuses() == {"u": "pass"})
        deliver(ALIASES)
        process.wait_until(lambda: "keeping the old configuration" in process.output)
        wait_for_runs(process, 1, "u")
        assert process.output.count("reloaded") == 1
