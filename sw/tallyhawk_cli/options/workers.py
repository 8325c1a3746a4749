"""`--jobs` and `--scheduler`, for the commands whose work falls into independent jobs."""

import argparse
from contextlib import AbstractContextManager, nullcontext

from tallyhawk.errors import TallyhawkError
from tallyhawk.jobs.cluster import cluster


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group().add_argument
    either("--jobs", type=int, metavar="N", help="the most processes to use (default: one for each core)")
    either(
        "--scheduler",
        metavar="ADDRESS",
        help="run on a Dask cluster, such as tcp://127.0.0.1:8786, with the same results as here",
    )


def chosen_workers(args: argparse.Namespace) -> AbstractContextManager[object]:
    if args.jobs is None:
        return nullcontext() if args.scheduler is None else cluster(args.scheduler)
    if args.jobs < 1:
        raise TallyhawkError("--jobs must be at least 1")
    from joblib import parallel_config

    return parallel_config(n_jobs=args.jobs)
