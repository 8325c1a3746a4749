"""How the results of the offloading game are printed."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tallyhawk.offloading.log import WINDOW
from tallyhawk.offloading.reproduction import Q_LEARNERS, SLOW_ALPHA, Reproduction
from tallyhawk.offloading.summary import MEASURES, Summary, milestones
from tallyhawk_cli.views.terminal import console, print_table

if TYPE_CHECKING:
    from tallyhawk.offloading.fleet.play import FleetRun

_EXACT = {
    "bayesian": "Bayesian equilibrium",
    "nash": "Nash equilibrium",
    "optimum": "Social optimum",
    "always": "Always offload",
    "random": "At random",
    "never": "Never offload",
}


def typed(value: Any) -> str:
    """A parameter's value as it is written in an option."""
    if isinstance(value, tuple):
        return (";" if value and isinstance(value[0], tuple) else ",").join(map(typed, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value).lower()


def _say(text: str) -> None:
    console().print(text, soft_wrap=True)


def _cells(summary: Summary, point: int) -> list[str]:
    place = summary.points.index(point)
    return [
        f"{curve.mean[place]:.3f}" + (f" ±{curve.margin[place]:.3f}" if curve.margin and wide else "")
        for curve, wide in ((summary.curves[name], name in ("utility", "regret")) for name in MEASURES)
    ]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_summary(summary: Summary) -> None:
    rows = [
        [f"After {_counted(point, 'slot')}", *_cells(summary, point)] for point in milestones(summary.slots)
    ]
    for name, label in _EXACT.items():
        if outcome := summary.attainable.get(name):
            rows.append([label, *(f"{getattr(outcome, measure):.3f}" for measure in MEASURES[:-1]), ""])
    title = (
        f"{summary.learner} on {_counted(summary.devices, 'device')}, over {_counted(summary.seeds, 'seed')}"
    )
    print_table(title, rows, ["", *MEASURES])
    exact = "the named rows are exact" if summary.attainable else "the game is too large to solve exactly"
    _say(f"Means over the last {WINDOW} slots, with 95% intervals; {exact}.")
    levels = {name: outcome.utility for name, outcome in summary.attainable.items()}
    if summary.slots_to_99_percent and levels.get("random", -math.inf) < levels["bayesian"]:
        _say(f"Utility reached 99% of the Bayesian equilibrium's after {summary.slots_to_99_percent} slots.")


def fleet_summary(played: "FleetRun") -> dict[str, Any]:
    """What `--json` prints."""
    return vars(played.summary) | vars(played.report)


def service_table(played: "FleetRun") -> tuple[str, list[str], list[list[str]]]:
    """The title, header and rows of what offloading did for detection."""
    report, log = played.report, played.log
    rows = [
        [
            name,
            f"{service.recall:.1%}",
            f"{service.false_positive_rate:.2%}",
            f"{service.mean_delay_ms:.3g}",
            f"{service.p95_delay_ms:.3g}",
            f"{service.sent_share:.0%}",
            f"{service.bytes_sent:,.0f}",
        ]
        for name, service in report.service.items()
    ]
    header = ["", "recall", "false pos.", "delay, ms", "95th pct.", "sent", "bytes sent"]
    size = f"{_counted(log.games[0].devices, 'device')} for {_counted(log.slots, 'slot')}"
    return f"Offloading, by window: {size}{' (synthetic data)' * report.synthetic}", header, rows


def fleet_remarks(played: "FleetRun") -> Iterator[str]:
    """What the service compares with, and on which programs it was measured."""
    report, programs = played.report, played.report.programs
    yield (
        f"With no server, and its threshold moved to give {played.learner}'s false positives, a device would "
        f"have a recall of {report.recall_alone:.1%}."
    )
    yield (
        f"Devices replayed {programs['replay']} programs that neither model was trained on. Another "
        f"{programs['validation']} measured the gain, and the server's {report.server_nodes:,} nodes learned "
        f"from {programs['learning']}."
    )
    if report.refitted:
        yield (
            "The detector had seen too many of these programs, so the devices ran a refit of its recipe "
            f"on the server's {programs['learning']}. With less to learn from, it may be the weaker one."
        )
    if programs["replay"] < 20:
        yield "So few programs give only a rough figure."
    if max(report.validation_gains) <= 0:
        yield "On the validation programs the server did no better, so offloading does not pay."
    if report.unscored_share:
        yield f"{report.unscored_share:.2%} of the windows lack a count, so they have no verdict."


def print_fleet(played: "FleetRun") -> None:
    title, header, rows = service_table(played)
    print_table(title, rows, header)
    for remark in fleet_remarks(played):
        _say(remark)


def print_reproduction(result: Reproduction) -> None:
    rows = [[name, *_cells(summary, summary.slots)] for name, summary in result.learners.items()]
    first = result.learners["dqn"]
    print_table(f"After {first.slots:,} slots, over {first.seeds} seeds", rows, ["", *MEASURES])
    claims = [
        [
            f"{check.learner}'s {check.measure} at slot {check.slot:,}" * (rival not in Q_LEARNERS[1:]),
            f"{check.paper_percent:+.1f}%" * (rival not in Q_LEARNERS[1:]),
            rival,
            f"{found.percent:+.1f}% ±{found.margin:.1f}",
            found.verdict,
        ]
        for check in result.claims
        for rival, found in check.against.items()
    ]
    print_table("The paper's claims", claims, ["", "paper", "against", "ours", "verdict"])
    tuned = ", ".join(f"{name} = {typed(value)}" for name, value in result.tuned_q.values().items())
    _say(f"tuned q was chosen on other seeds: {tuned}. slow q has alpha = {SLOW_ALPHA}.")
    _say("holds: our 95% interval reaches the paper's figure. smaller: a real lead, but a smaller one.")
    _say("fails: no lead in the paper's direction.")
