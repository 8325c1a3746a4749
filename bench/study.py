"""What the default detector catches, and the time and findings of `train` and `study` as whole processes."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import tallyhawk
from bench.data import zhao
from bench.processes import TALLYHAWK, cost
from tallyhawk_cli.views.quality import share_text
from tallyhawk_cli.views.terminal import print_table


def catches():
    traces, rows = tallyhawk.read_traces(zhao("win7")), []
    for seed in 0, 1, 2:
        quality = tallyhawk.train_and_assess(traces, seed=seed).quality["normal"]
        shares = map(share_text, (quality.malware_runs_caught, quality.benign_runs_alarmed))
        rows.append((seed, *shares, quality.median_windows_to_alarm))
    print_table("win7, threshold set inside the fold for 1%", rows, ("seed", "caught", "alarmed", "windows"))
    print("Target: at least 93% caught, at a median of 3 windows or fewer.\n")


def studies(folder):
    tallyhawk.write_traces(tallyhawk.synthetic_traces(), folder / "synthetic.csv")
    tables = {
        "win7": (zhao("win7"), "--other", zhao("win10"), "--interval", 0.1),
        "Depoix": (zhao("win7").parents[1] / "depoix" / "traces.csv.xz", "--interval", 0.1),
        "40 synthetic events": (folder / "synthetic.csv",),
    }
    costs = {"train, win7": cost([TALLYHAWK, "train", zhao("win7"), "-o", folder / "detector.json"])}
    for name, arguments in tables.items():
        costs[f"study, {name}"] = cost([TALLYHAWK, "study", *arguments, "-o", folder])
        study = json.loads((folder / "study.json").read_text())
        print_table(name, [row.values() for row in study["findings"]], ("", "claimed", "found"))
        print_table("Reasons for doubt", [("-", line) for line in study["doubts"]])
    print_table("Whole processes", [(name, f"{each.wall_s:.0f} s") for name, each in costs.items()])
    print("Targets on 2 cores: train in under 30 s, and study of win7 in under 5 minutes.")


if __name__ == "__main__":
    catches()
    with TemporaryDirectory() as scratch:
        studies(Path(scratch))
