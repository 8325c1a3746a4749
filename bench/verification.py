"""`verify` on all of win7 against cocotb on Icarus with the same Verilog, and the time to `--help`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cocotb.clock import Clock
from cocotb.triggers import RisingEdge

import tallyhawk
from bench.data import zhao
from bench.processes import TALLYHAWK, best_costs
from cosim.harness import Simulation
from tallyhawk_cli.views.terminal import print_table
from tallyhawk_hw import monitor_verilog


async def cycles_per_second(dut, cycles):
    """The least that a bench can do: drive one input and read one output in each cycle, with no model."""
    Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
    dut.s_axi_awvalid.value = dut.s_axi_arvalid.value = dut.rst.value = 0
    edge, began = RisingEdge(dut.clk), time.perf_counter()
    for cycle in range(cycles):
        dut.increments.value = cycle
        await edge
        assert dut.outcome.value == 0
    return cycles / (time.perf_counter() - began)


def verified(*arguments):
    """Its JSON, and its time as a process that finds no compiled model in the cache."""
    with tempfile.TemporaryDirectory() as cache:
        command, began = [TALLYHAWK, "verify", *arguments, "--json"], time.perf_counter()
        printed = subprocess.check_output(command, env=os.environ | {"TALLYHAWK_CACHE": cache})
        return json.loads(printed), time.perf_counter() - began


def main():
    traces = tallyhawk.read_traces(zhao("win7"), interval_s=0.1)
    detector = tallyhawk.train(traces)
    with tempfile.TemporaryDirectory() as folder:
        detector.save(saved := Path(folder, "detector.json"))
        tallyhawk.write_traces(traces.take(range(20)), part := Path(folder, "part.csv"))
        ours, whole = verified(saved, zhao("win7"))
        fast, fast_whole = verified(saved, part, "--style", "fast")
        icarus = Simulation(monitor_verilog(tallyhawk.Blueprint.of(detector)), "tallyhawk", folder)
        theirs = icarus.run(cycles_per_second, 50_000)
    rate = ours["cycles"] / ours["seconds"]
    starts = best_costs({"help": [TALLYHAWK, "--help"], "python": [sys.executable, "-c", ""]}, rounds=5)
    rows = [
        ("verify", f"{rate:,.0f} cycles a second", ""),
        ("cocotb on Icarus", f"{theirs:,.0f} cycles a second", ""),
        ("Ratio", f"{rate / theirs:.0f}×", "200×"),
        (
            "All of win7, as a process",
            f"{whole:.0f} s, {ours['windows']:,} windows, {ours['mismatches']} wrong",
            "120 s",
        ),
        (
            "--style fast",
            f"{fast['cycles'] / fast['seconds']:,.0f} cycles a second, after {fast_whole - fast['seconds']:.0f} s",
            "",
        ),
        (
            "tallyhawk --help",
            f"{starts['help'].wall_s:.2f} s; Python alone {starts['python'].wall_s:.2f} s",
            "0.3 s",
        ),
    ]
    print_table("Verification", rows, ("", "measured", "target"))


if __name__ == "__main__":
    from bench import verification  # the simulator finds the bench by its module's name

    verification.main()
