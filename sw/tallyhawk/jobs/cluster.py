"""Sending joblib's jobs to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version

from tallyhawk.errors import TallyhawkError

_THREADS = ContextVar("threads", default=0)


def cluster_threads() -> int:
    """How many jobs the cluster in use takes at once, or 0 outside `cluster`."""
    return _THREADS.get()


@contextmanager
def cluster(address: str, timeout_s: float = 30) -> Iterator[None]:
    """Within the block, sweeps, studies and games run on the workers of the scheduler at `address`.

    `timeout_s` is how long to wait for the scheduler, and then for its first worker.
    """
    try:
        from distributed import Client

        from tallyhawk.jobs.dask_backend import ClusterBackend
    except ImportError as error:
        raise TallyhawkError("a cluster needs Dask: `pip install 'tallyhawk[cluster]'`") from error
    from joblib import parallel_config

    try:
        client = Client(address, timeout=timeout_s, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TallyhawkError(f"no Dask scheduler answers at {address!r}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout_s)
        except TimeoutError as error:
            raise TallyhawkError(f"the scheduler at {address} has no worker") from error
        ours = version("tallyhawk")
        for worker, theirs in client.run(version, "tallyhawk", on_error="return").items():
            if theirs != ours and not isinstance(theirs, OSError):  # a worker that has just left does no harm
                raise TallyhawkError(
                    f"the worker at {worker} needs Tallyhawk {ours}, as here; it says: {theirs}"
                )
        backend = ClusterBackend(client)
        token = _THREADS.set(backend.effective_n_jobs(-1))
        try:
            with parallel_config(backend):
                yield
        finally:
            _THREADS.reset(token)
