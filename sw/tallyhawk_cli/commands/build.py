"""Train a detector, export its monitor, check that against the golden model, measure what it costs, and play
the offloading game. It writes detector.json, tallyhawk.v, tallyhawk.h and report.html.
"""

import argparse
from pathlib import Path

from tallyhawk_cli.job.stages import add_job_options, run_job
from tallyhawk_cli.options.traces import add_trace_arguments, load_traces

EXAMPLE = "tallyhawk build traces.csv -o out --interval 0.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trace_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write to"
    )
    add_job_options(parser)


def run(args: argparse.Namespace) -> int:
    return run_job(args, load_traces(args))
