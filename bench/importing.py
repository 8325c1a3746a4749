"""`tallyhawk import` on a million lines of made-up `perf stat -I` output, in each of its forms."""

import random
import sys
import tempfile
from pathlib import Path

from bench.processes import HEADER, TALLYHAWK, best_costs
from tallyhawk.traces.events import PAPER_EVENTS
from tallyhawk_cli.views.terminal import print_table

LINES, FILES = 1_000_000, 1_000
EVENTS = PAPER_EVENTS[:10]
FORMS = {
    "-x": "{time:16.9f},{count},,{event},{runtime},{share:.2f},{rate:.3f},M/sec\n",
    "-x, 8 CPUs": "{time:16.9f},CPU{cpu},{count},,{event},{runtime},{share:.2f},{rate:.3f},M/sec\n",
    "text": "{time:16.9f} {count:18,}      {event:32} # {rate:8.3f} M/sec               ({share:.2f}%)\n",
    "-j": '{{"interval" : {time:.9f}, "counter-value" : "{count:f}", "unit" : "", "event" : "{event}", '
    '"event-runtime" : {runtime}, "pcnt-running" : {share:.2f}, "metric-value" : "{rate:f}"}}\n',
}

# What a user might write for the plain -x form alone. It checks nothing.
PANDAS = """
import sys, pandas as pd
names = ["time", "count", "unit", "event", "runtime", "share"]
frame = pd.read_csv(sys.argv[1], names=names, usecols=range(6), na_values=["<not counted>"])
frame.pivot(index="time", columns="event", values=["count", "share"]).to_csv(sys.argv[2])
"""


def write_output(path, form, lines=LINES):
    rng, cpus = random.Random(0), 8 if "{cpu}" in form else 1
    with path.open("w") as file:
        for line in range(lines):
            step, event = divmod(line // cpus, len(EVENTS))
            count, share = rng.randrange(10**9), rng.uniform(35, 45)
            fields = {"count": count, "share": share, "runtime": int(share * 1e6), "rate": count / 1e5}
            file.write(form.format(time=0.1002 * (step + 1), cpu=line % cpus, event=EVENTS[event], **fields))


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, commands = Path(name), {}
        for number, (title, form) in enumerate(FORMS.items()):
            write_output(folder / str(number), form)
            commands[f"import, {title}"] = [
                TALLYHAWK,
                "import",
                folder / str(number),
                "-o",
                folder / "out.csv",
            ]
        (folder / "runs").mkdir()
        for number in range(FILES):
            write_output(folder / "runs" / str(number), FORMS["-x"], LINES // FILES)
        commands[f"import, -x in {FILES:,} files"] = [
            TALLYHAWK,
            "import",
            folder / "runs",
            "-o",
            folder / "out.csv",
        ]
        commands["a pandas script, -x"] = [sys.executable, "-c", PANDAS, folder / "0", folder / "out.csv"]
        costs = best_costs(commands, rounds=2)
    print_table(f"{LINES:,} lines", [(name, *cost.cells()) for name, cost in costs.items()], ("", *HEADER))
    print("Target: -x in under 3 s.")


if __name__ == "__main__":
    main()
