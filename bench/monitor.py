"""The default monitor for the win7 detector on ECP5, and what each further counter adds to it."""

import tallyhawk
from bench.data import zhao
from tallyhawk.monitor.timing import Timing
from tallyhawk_cli.views.terminal import print_table
from tallyhawk_hw import monitor_verilog
from tallyhawk_synth import ecp5, synthesise


def main():
    detector = tallyhawk.train(tallyhawk.read_traces(zhao("win7"), interval_s=0.1))
    blueprint = tallyhawk.Blueprint.of(detector)
    cost, timing = synthesise(blueprint), Timing(blueprint.design, detector)

    # One-bit inputs need a clock of 5 GHz to reach win7's counts; it changes only the timer's setting.
    wide = {"event_inputs": 40, "increment_bits": 1, "clock_hz": 5e9}
    six, *larger = (
        ecp5.area(monitor_verilog(tallyhawk.Blueprint.of(detector, counters=n, **wide)), "tallyhawk")
        for n in (6, 8, 16)
    )
    rows = [
        ("LUTs", cost.lut, "2,000"),
        ("Flip-flops", cost.ff, ""),
        ("Block RAMs", cost.bram, 6),
        ("DSPs", cost.dsp, 0),
        ("Clock rate, MHz", cost.fmax_mhz, 100),
        ("Worst latency, cycles", timing.worst_latency(), "5,000"),
        ("Shortest interval, cycles", timing.shortest_interval(), ""),
    ]
    for counters, area in zip((8, 16), larger, strict=True):
        added = counters - 6
        each = f"{(area.lut - six.lut) / added:.0f} LUTs, {(area.ff - six.ff) / added:.0f} flip-flops"
        rows.append((f"Each counter from 6 to {counters}", each, "78 LUTs (SafeSU: 156 and 73)"))
    print_table("The monitor on ECP5", rows, ("", "measured", "target"))


if __name__ == "__main__":
    main()
