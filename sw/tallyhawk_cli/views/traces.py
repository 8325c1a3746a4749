"""Prints what `import`, `record` and `dataset` wrote."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from tallyhawk_cli.views.terminal import note, print_json, print_table

if TYPE_CHECKING:
    from tallyhawk.traces.table import Traces


def print_written(
    traces: "Traces", args: argparse.Namespace, notes: Sequence[str] = (), **more: object
) -> None:
    from tallyhawk.traces.summary import summarise

    summary = summarise(traces)
    if args.json:
        print_json({"output": str(args.output), **asdict(summary), "notes": notes, **more})
        return
    labels = f"{summary.benign_runs} benign, {summary.malware_runs} malware"
    length = f"{summary.interval_s:g} s" if summary.interval_s else "unknown length"
    rows = [
        ("runs", f"{summary.runs:,} ({'no labels' if traces.labels is None else labels})"),
        ("programs", f"{summary.programs:,}"),
        ("intervals", f"{summary.intervals:,} of {length}"),
    ]
    print_table(f"Written to {args.output}", rows)
    events = [
        (name, f"{event.missing:,}", f"{event.coverage:.2%}" + " (estimates)" * (name in traces.coverage))
        for name, event in summary.events.items()
    ]
    print_table("Events", events, ("event", "intervals missing", "time counted"))
    for text in notes:
        note(f"note: {text}")
