"""Turn the output of `perf stat` (text, -x or -j) or `simpleperf stat` into a trace table.

Each file is a run, and so is each thread or cgroup that it lists. Counts per CPU are summed. Without --label,
a folder named benign or malware labels the files below it, and a folder within that names their program.
Trace tables and spreadsheets can be given too, to join or to convert them.
"""

import argparse

from tallyhawk.traces.events import event_list
from tallyhawk_cli.options.traces import add_layout_arguments, label_of, layout_of
from tallyhawk_cli.views.terminal import add_json_option, progress
from tallyhawk_cli.views.traces import print_written

EXAMPLE = "tallyhawk import runs/benign runs/malware -o traces.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a file, or a folder of them")
    add("-o", "--output", required=True, metavar="TRACES", help="the table to write")
    add("--append", action="store_true", help="add to the table, in place of replacing it")
    add("--label", help="benign or malware, for every run")
    add("--program", help="the program of every run; splits keep a program's runs on one side")
    add(
        "-e", "--events", type=event_list, action="extend", metavar="EVENT,...", help="keep only these events"
    )
    add("--interval-only-values", action="store_true", help="simpleperf ran with this option")
    add_json_option(parser)
    add_layout_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from tallyhawk.perf.importing import import_traces
    from tallyhawk.traces.append import append_traces
    from tallyhawk.traces.writer import write_traces

    layout = layout_of(args)
    with progress("Importing") as advance:
        imported = import_traces(
            args.files,
            label=None if args.label is None else label_of(args.label, layout),
            program=args.program,
            events=args.events,
            interval_s=args.interval,
            interval_only_values=args.interval_only_values,
            layout=layout,
            output=args.output,
            advance=advance,
        )
        (append_traces if args.append else write_traces)(imported.traces, args.output)
    print_written(imported.traces, args, imported.notes)
    return 0
