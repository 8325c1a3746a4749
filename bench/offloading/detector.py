"""What the least certain windows gain over as many at random, and what offloading does for detection."""

import tallyhawk
from bench.data import zhao
from tallyhawk.offloading import Settings
from tallyhawk.offloading.fleet.play import play_detector
from tallyhawk_cli.views.offloading import print_fleet
from tallyhawk_cli.views.terminal import print_table

SMALL = 16
SPLITS = 5


def against_random(traces, name):
    small = tallyhawk.train(traces, max_nodes=SMALL)
    for split in range(SPLITS):
        settings = Settings(learner="never", slots=50, seeds=1).changed({"fleet": {"split_seed": split}})
        gains = play_detector(small, traces, settings).report.replay_gains
        # Each window is among a random 30% with a chance of 0.3, so that gains 0.3 of what sending all does.
        chosen, random = gains[3], 0.3 * gains[10]
        yield [name, split, f"{100 * chosen:.1f}", f"{100 * random:.1f}", f"{chosen / random:.2f}×"]


def main():
    hosts = {name: tallyhawk.read_traces(zhao(name)) for name in ("win7", "win10")}
    rows = [row for name, traces in hosts.items() for row in against_random(traces, name)]
    title = f"Points of balanced accuracy that {SMALL} nodes gain by offloading 30%. Target on win7: 1.5×"
    print_table(title, rows, ("", "split", "least certain", "at random", "ratio"))

    for name, choices in (f"{SMALL} nodes", {"max_nodes": SMALL}), ("the default detector", {}):
        print(f"\nwin7, {name}")
        print_fleet(play_detector(tallyhawk.train(hosts["win7"], **choices), hosts["win7"]))
