"""Run `build` on the bundled example, and leave that beside its outputs to try the other commands on.

The example was recorded with `tallyhawk soc record`, on a simulated RISC-V core at 50 MHz, which is the
default --clock here. Its programs are ordinary ones and harmless stand-ins for hostile behaviour, not malware.
"""

import argparse
from pathlib import Path

import tallyhawk
from tallyhawk_cli.job.stages import add_job_options, run_job
from tallyhawk_cli.views.terminal import note

EXAMPLE = "tallyhawk demo -o out"
_CAVEAT = "The example is from a simulated RISC-V core. What it labels malware are harmless stand-ins."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("out"),
        metavar="DIR",
        help="the folder to write to (default: out)",
    )
    add_job_options(parser)
    parser.set_defaults(clock=None)


def run(args: argparse.Namespace) -> int:
    from tallyhawk_hw.soc import example_traces
    from tallyhawk_hw.soc.layout import CLOCK_HZ

    args.clock = CLOCK_HZ if args.clock is None else args.clock
    note(_CAVEAT)
    traces, copy = example_traces(), args.output / "traces.csv"
    if copy.exists():  # it may be the user's own recording, which nothing could make again
        note(f"{copy} exists, so it is kept as it is. The demo does not read it.")
    else:
        tallyhawk.write_traces(traces, copy)
    return run_job(args, traces, caveats=[_CAVEAT])
