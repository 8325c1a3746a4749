"""The memory that `train` and `detect` need, on up to 10 million synthetic intervals of 12 events."""

import tempfile
from pathlib import Path

from bench.processes import HEADER, TALLYHAWK, apart, cost
from tallyhawk_cli.views.terminal import print_table

MILLIONS = 1, 10


def prepare(folder):
    import tallyhawk

    for millions in MILLIONS:
        traces = tallyhawk.synthetic_traces(programs=500 * millions, intervals=1000, events=12)
        tallyhawk.write_traces(traces, folder / f"{millions}.csv")


def main():
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(prepare, folder)
        for millions in MILLIONS:
            table, detector = folder / f"{millions}.csv", folder / "detector.json"
            for command in ["train", table, "-o", detector], ["detect", detector, table]:
                rows.append((command[0], f"{millions} million", *cost([TALLYHAWK, *command]).cells()))
    print_table("Synthetic traces", sorted(rows), ("", "intervals", *HEADER))
    print("Targets: train on 10 million intervals in under 4,000 MB; detect in memory that does not grow.")


if __name__ == "__main__":
    main()
