"""`--jobs` and `--scheduler`, for the commands whose work falls into independent jobs."""

import argparse
from contextlib import AbstractContextManager, nullcontext

from tallyhawk.errors import TallyhawkError
from tallyhawk.jobs.cluster import cluster


def add_scheduler_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on a Dask cluster, such as tcp://127.0.0.1:8786, with the same results as here",
    )


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--jobs", type=int, metavar="N", help="the processes to use (default: one for each core)"
    )
    add_scheduler_option(either)


def chosen_cluster(args: argparse.Namespace) -> AbstractContextManager[None]:
    return nullcontext() if args.scheduler is None else cluster(args.scheduler)


def chosen_workers(args: argparse.Namespace) -> AbstractContextManager[object]:
    from joblib import parallel_config

    if args.jobs is None:
        return chosen_cluster(args)
    if args.jobs < 1:
        raise TallyhawkError("--jobs must be at least 1")
    return parallel_config(n_jobs=args.jobs)
