"""Real disks that are full or read-only: a tmpfs, in a mount namespace of the test's own."""

import shlex
import subprocess

import pytest

from tests.cost.designs import detector
from tests.docs.pages import run

pytestmark = pytest.mark.slow

SPOILED = {
    "No space left": "cat /dev/zero > disk/filler 2> /dev/null",
    "Read-only": "mount -o remount,bind,ro disk",
}


@pytest.fixture
def on_a_small_disk(tmp_path):
    """Run a script with 1 MB mounted at `disk`, and return all that it prints."""
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=1m tmpfs disk"
    if subprocess.run(f"unshare -rm {mount}", shell=True, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    return lambda script: run("sh", f"unshare -rm sh -c {shlex.quote(f'{mount}; {script}')} 2>&1", tmp_path)


@pytest.mark.parametrize("cause", SPOILED)
@pytest.mark.parametrize(
    "command",
    [
        "import {} -o disk/old.csv",
        "import {} -o disk/old.csv.zst",
        "import {} -o disk/old.parquet",
        "train {} --max-nodes 16 -o disk/old.json",
        "offload --slots 50 --log disk/old.csv",
    ],
)
def test_an_output_that_cannot_be_written_keeps_the_old_one(on_a_small_disk, table, command, cause):
    command, output = command.format(shlex.quote(str(table))), command.split()[-1]
    printed = on_a_small_disk(
        f"echo kept > {output}; {SPOILED[cause]}; tallyhawk {command}; "
        f"echo $? $(cat {output}) $(find disk -name '.*')"
    )
    *_, error, outcome = printed.splitlines()
    assert error.startswith(f"tallyhawk: error: {output}: cannot write it: {cause}")
    assert outcome == "2 kept"


def test_a_cache_that_fills_up_keeps_no_part_of_a_netlist(on_a_small_disk, tmp_path):
    detector(counters=2, trees=3).save(tmp_path / "detector.json")
    printed = on_a_small_disk(
        "TALLYHAWK_CACHE=disk tallyhawk synth detector.json; echo $? $(ls -A disk/netlists)"
    )
    *_, error, outcome = printed.splitlines()
    assert "TALLYHAWK_CACHE can move" in error and "No space left" in error
    assert outcome == "2"
