"""On a real Dask cluster, which listens on 127.0.0.1 alone."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tallyhawk import TallyhawkError
from tallyhawk.jobs.cluster import cluster
from tallyhawk.jobs.parallel import spread
from tallyhawk.offloading import QTable
from tests.cli.support import SMALL

distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "memory_limit": 0}
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=scheduler, **options) as local,
        distributed.Client(local, set_as_default=False) as connected,
    ):
        yield connected


def with_a_worker_killed(client, work):
    """Do `work`, and kill the first worker that is seen to have a job."""
    client.wait_for_workers(2)
    processes = client.run(os.getpid)

    def kill():
        while not finished:
            if busy := [worker for worker, jobs in client.processing().items() if jobs]:
                os.kill(processes[busy[0]], signal.SIGKILL)
                return True
            time.sleep(0.01)

    finished = False
    with ThreadPoolExecutor(1) as background:
        killed = background.submit(kill)
        try:
            result = work("--scheduler", client.scheduler.address)
        finally:
            finished = True
    assert killed.result()
    return result


def test_explore(cli, client, table, tmp_path):
    command = partial(
        cli, "explore", table, "--counters", "1,2", "--max-nodes", 64, "--max-lut", 5000, "--json"
    )
    remote = with_a_worker_killed(client, partial(command, "-o", tmp_path / "remote"))
    assert remote.json == command("-o", tmp_path / "local").json
    assert len(remote.json["points"]) == 2


@pytest.mark.parametrize("learner", ["thompson", "q", "hotboot"])
def test_offload(cli, client, tmp_path, learner):
    def play(log, *options):
        table = ["--save-table", tmp_path / "table.npz"] * (learner != "thompson")
        sizes = "--seeds", 5, "--seed", 3, "--slots", 300
        outcome = cli("offload", "--learner", learner, *sizes, "--log", log, *table, "--json", *options)
        saved = table and QTable.load(table[1])
        return outcome.json, log.read_bytes(), saved and (saved.seeds, saved.values.tobytes())

    assert with_a_worker_killed(client, partial(play, tmp_path / "remote.csv")) == play(
        tmp_path / "local.csv"
    )


def test_offload_on_a_detector(cli, client, table, tmp_path):
    cli("train", table, "-o", detector := tmp_path / "detector.json", *SMALL)
    play = partial(
        cli, "offload", "--detector", detector, "--traces", table, "--seeds", 3, "--slots", 60, "--json"
    )
    assert play("--scheduler", client.scheduler.address).json == play().json


def test_study(cli, client, table, tmp_path):
    command = partial(cli, "study", table, *SMALL, "--json")
    remote = with_a_worker_killed(client, partial(command, "-o", tmp_path / "remote"))
    assert remote.json == command("-o", tmp_path / "local").json


def test_errors_come_back(client):
    def refuse():
        raise TallyhawkError("not this one")

    with cluster(client.scheduler.address):
        assert os.getpid() not in spread([os.getpid] * 3)
        with pytest.raises(TallyhawkError, match="not this one"):
            spread([refuse])
        with pytest.raises(TallyhawkError, match="several workers died"):
            spread([partial(os._exit, 1)])


def test_no_scheduler():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        with (
            pytest.raises(TallyhawkError, match="no Dask scheduler answers"),
            cluster(address, timeout_s=0.5),
        ):
            pass
