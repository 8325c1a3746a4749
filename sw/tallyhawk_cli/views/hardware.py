"""The monitor, its verification and its cost, as tables."""

from typing import TYPE_CHECKING

from tallyhawk.monitor.blueprint import ASSUMED_INTERVAL_S, Blueprint
from tallyhawk_cli.views.terminal import note, print_table

if TYPE_CHECKING:
    from tallyhawk_hw import Verification
    from tallyhawk_synth import Cost
    from tallyhawk_synth.activity import Activity

FIRST_USE = "(on their first use, the tools take a few minutes to compile)"

Rows = list[tuple[str, object]]


def monitor_summary(blueprint: Blueprint) -> dict[str, object]:
    return {
        "top": blueprint.top,
        "pins": blueprint.pins,
        "event_inputs": blueprint.design.event_inputs,
        "increment_bits": blueprint.design.increment_bits,
        "count_bits": blueprint.design.sampling.count_bits,
        "interval_cycles": blueprint.interval_cycles,
    }


def monitor_rows(blueprint: Blueprint) -> Rows:
    design, width = blueprint.design, blueprint.design.increment_bits
    banks = "two banks of " * (design.sampling.pmc == "duplicated")
    return [
        ("Top module", blueprint.top),
        (
            "Counters",
            f"{design.sampling.pmc}: {banks}{design.sampling.counters}, {design.sampling.count_bits} bits",
        ),
        ("Accelerator", design.accelerator),
        ("Bus", design.bus),
        ("Contexts", design.contexts),
        ("Interval", f"{blueprint.interval_cycles:,} cycles at {blueprint.choices.clock_hz / 1e6:g} MHz"),
        *(
            (f"Pin {pin}", f"increments[{(pin + 1) * width - 1}:{pin * width}]  {event}")
            for event, pin in sorted(blueprint.pins.items(), key=lambda item: item[1])
        ),
    ]


def verification_rows(verification: "Verification") -> Rows:
    return [
        ("Windows replayed", f"{verification.windows:,}, and {verification.pulse_windows} of seeded pulses"),
        ("Mismatches", f"{verification.mismatches:,}"),
        ("Longest latency", f"{verification.longest_latency_cycles:,} cycles"),
        ("Simulated", f"{verification.cycles:,} cycles in {verification.seconds:.1f} s"),
        *(("Mismatch", example) for example in verification.examples),
    ]


def latency_text(activity: "Activity") -> str:
    return f"{activity.latency_cycles:,} cycles in simulation, {activity.worst_latency_cycles:,} at most"


def cost_rows(cost: "Cost") -> Rows:
    return [
        ("LUTs", f"{cost.lut:,}"),
        ("Flip-flops", f"{cost.ff:,}"),
        ("Block RAMs", cost.bram),
        ("DSPs", cost.dsp),
        ("Clock rate", f"{cost.fmax_mhz:g} MHz"),
        ("Latency", latency_text(cost)),
    ]


def assumed_interval(blueprint: Blueprint) -> list[str]:
    """A warning, where one is due."""
    return [
        f"The training traces did not give their interval, so the monitor samples every {ASSUMED_INTERVAL_S:g} s. "
        "If they had another, give --interval."
    ] * blueprint.interval_is_assumed


def warn_of_assumed_interval(blueprint: Blueprint) -> None:
    for warning in assumed_interval(blueprint):
        note(warning)


def print_monitor(blueprint: Blueprint) -> None:
    print_table("Monitor", monitor_rows(blueprint))


def print_verification(verification: "Verification") -> None:
    print_table("Hardware against the golden model", verification_rows(verification))


def print_cost(cost: "Cost") -> None:
    print_table("Cost on a Lattice ECP5", cost_rows(cost))
