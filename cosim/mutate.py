"""Plants faults in the monitor's netlist, one at a time, and counts how many the scenarios catch.

Yosys draws the faults at random: one bit at one port of one cell is inverted, stuck, or coupled to another.
Clocks and the insides of memories are spared.
"""

import argparse
import random
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from os import cpu_count
from pathlib import Path

from cosim import register_scenarios, scenarios
from cosim.bench import run_scenario
from cosim.harness import Simulation
from cosim.screen import Screen, record
from cosim.test_monitor import small_monitor
from tallyhawk_hw import monitor_verilog
from tallyhawk_hw.tools import yosys
from tests.examples import random_detector

TARGET = 0.95

SCENARIOS = [
    scenarios.takes_injected_samples,
    register_scenarios.holds_its_registers,
    register_scenarios.lends_a_bank_to_software,
    scenarios.loads_another_detector,
    scenarios.survives_a_corrupt_model,
    scenarios.refuses_a_half_loaded_model,
    register_scenarios.stays_locked,
    scenarios.loses_intervals_loudly,
    register_scenarios.answers_only_at_its_addresses,
    scenarios.detects_from_reset,
    scenarios.counts_every_pulse,
    scenarios.computes_every_feature,
]


def draw(verilog, count, seed, folder):
    """Faults that change the logic, and how many were drawn that do not. It leaves the netlist in `folder`."""
    (folder / "monitor.v").write_text(verilog)
    yosys(
        "read_verilog monitor.v; prep -flatten -top tallyhawk; opt -fine -purge; wreduce; opt -purge; setundef -zero; "
        "rename -enumerate -pattern state_% t:$*dff* t:$mem_v2; "
        f"mutate -list {3 * count} -seed {seed} -o drawn.ys t:$mem_v2 %n; write_rtlil netlist.il",
        folder,
    )
    drawn = [line for line in (folder / "drawn.ys").read_text().splitlines() if "-port CLK" not in line]
    random.Random(seed).shuffle(drawn)
    faults = list(islice((fault for fault in drawn if changes_logic(fault, folder)), count))
    return faults, drawn.index(faults[-1]) + 1 - count


def changes_logic(fault, folder):
    """Whether it alters any output, or any input of a flip-flop or memory, in any state, reachable or not."""
    cut = "setattr -unset init; dffunmap; expose -evert t:$dff t:$mem_v2"
    (folder / "miter.ys").write_text(
        f"read_rtlil netlist.il\n{cut}\ndesign -stash sound\nread_rtlil netlist.il\n{fault}\n{cut}\n"
        "design -copy-from sound -as sound tallyhawk\nmiter -equiv -flatten -make_assert sound tallyhawk miter\n"
        "hierarchy -top miter\nopt_merge\nopt_expr\nopt_clean\ntee -q -o verdict.txt sat -prove-asserts\n"
    )
    yosys("script miter.ys", folder)
    return "SUCCESS" not in (folder / "verdict.txt").read_text()


def plant(faults, folder):
    """The netlist as Verilog, with an input `fault` that switches on one of the faults, counted from 1."""
    switched = (f"{fault} -ctrl fault 16 {number}\n" for number, fault in enumerate(faults, 1))
    (folder / "faults.ys").write_text("".join(switched))
    # A fault at a flip-flop's output parts it from its initial value.
    yosys(
        "read_rtlil netlist.il; script faults.ys; setundef -zero -init; write_verilog -noattr faulty.v",
        folder,
    )
    return (folder / "faulty.v").read_text()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()

    blueprint = small_monitor(random_detector(pmc="duplicated", window=3, count_bits=13, trees=6), contexts=2)
    with tempfile.TemporaryDirectory() as scratch:
        faults, harmless = draw(monitor_verilog(blueprint), args.faults, args.seed, Path(scratch))
        verilog = plant(faults, Path(scratch))
        faulty = Simulation(verilog, "tallyhawk", Path(scratch, "faulty"))
        if failure := faulty.attempt(run_scenario, blueprint, SCENARIOS[0], fault=0):
            sys.exit(f"With no fault switched on: {failure}")
        simulation = Simulation(monitor_verilog(blueprint), "tallyhawk", Path(scratch, "sound"))
        screen = Screen(
            verilog, {scenario: simulation.run(record, blueprint, scenario) for scenario in SCENARIOS}
        )
        threads = threading.local()

        def catcher(fault):
            if not hasattr(threads, "simulation"):
                threads.simulation = Simulation(verilog, "tallyhawk", tempfile.mkdtemp(dir=scratch))
            attempt = partial(threads.simulation.attempt, run_scenario, blueprint, fault=fault)
            return next(filter(attempt, screen.suspects(fault)), None)

        caught = 0
        with ThreadPoolExecutor(cpu_count()) as pool:
            for number, scenario in enumerate(pool.map(catcher, range(1, len(faults) + 1))):
                caught += scenario is not None
                print(f"{scenario.__name__ if scenario else 'SURVIVED':28} {faults[number]}", flush=True)
    print(
        f"Caught {caught} of {len(faults)} faults; {harmless} more were drawn and proved to change no logic"
    )
    return int(caught < TARGET * len(faults))


if __name__ == "__main__":
    sys.exit(main())
