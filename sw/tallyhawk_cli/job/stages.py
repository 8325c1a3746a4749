"""The main job, which `build` and `demo` share: from traces to verified hardware, its cost and a report."""

import argparse
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import tallyhawk
from tallyhawk.errors import TallyhawkError
from tallyhawk.monitor.blueprint import Blueprint
from tallyhawk.traces.table import Traces
from tallyhawk_cli.options.common import add_recipe_options, chosen_recipe
from tallyhawk_cli.options.hardware import add_hardware_options, chosen_blueprint, chosen_hardware
from tallyhawk_cli.output_folder import staging
from tallyhawk_cli.views.hardware import (
    FIRST_USE,
    monitor_summary,
    print_cost,
    print_monitor,
    print_verification,
)
from tallyhawk_cli.views.quality import assessment_summary, print_assessment
from tallyhawk_cli.views.terminal import add_json_option, note, print_json, progress

if TYPE_CHECKING:
    from tallyhawk.offloading.fleet.play import FleetRun
    from tallyhawk_cli.job.result import JobResult
    from tallyhawk_hw import Verification

Result = TypeVar("Result")


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add_recipe_options(parser)
    add_hardware_options(parser)
    add_json_option(parser)


def run_job(args: argparse.Namespace, traces: Traces, caveats: Sequence[str] = ()) -> int:
    from tallyhawk_cli.report.build import build_page

    chosen_hardware(args)  # a mistake in an option should not wait for the training
    with staging(args.output) as scratch:
        result = _work(args, traces, scratch)
        build_page(result, caveats).save(scratch / "report.html")
        names = sorted(file.name for file in scratch.iterdir())
    _print_json(result) if args.json else _print_tables(result)
    for gap in result.gaps.values():
        note(gap)
    note(f"Wrote {', '.join(names)} to {args.output}")
    return result.status


def _work(args: argparse.Namespace, traces: Traces, folder: Path) -> "JobResult":
    from tallyhawk_cli.job.result import JobResult
    from tallyhawk_hw import export
    from tallyhawk_synth import synthesise

    with progress("Training") as advance:
        assessment = tallyhawk.train_and_assess(traces, chosen_recipe(args), advance=advance)
    assessment.detector.save(folder / "detector.json")
    blueprint = chosen_blueprint(args, assessment.detector)
    verilog = export(blueprint, folder)
    with ThreadPoolExecutor(1) as background:
        synthesis = background.submit(synthesise, blueprint, verilog)
        verification = _attempt(partial(_verify, blueprint, traces, verilog))
        played = _attempt(partial(_play, blueprint, traces, args.seed))
        with progress("Synthesising"):
            cost = _attempt(synthesis.result)
    return JobResult(traces, assessment, blueprint, verification, cost, played)


def _attempt(stage: Callable[[], Result]) -> Result | TallyhawkError:
    """A stage that fails must not take the others' results with it."""
    try:
        return stage()
    except (TallyhawkError, OSError) as error:
        return TallyhawkError(str(error))


def _verify(blueprint: Blueprint, traces: Traces, verilog: str) -> "Verification":
    from tallyhawk_hw import verify

    with progress(f"Verifying {FIRST_USE}") as advance:
        first, *rest = (
            verify(blueprint, traces, mode, verilog=verilog, advance=advance)
            for mode in blueprint.detector.models
        )
    return sum(rest, first)


def _play(blueprint: Blueprint, traces: Traces, seed: int) -> "FleetRun":
    from tallyhawk.offloading import Settings
    from tallyhawk.offloading.fleet.play import play_detector

    settings = Settings(seed=seed).changed({"fleet": {"clock_mhz": blueprint.choices.clock_hz / 1e6}})
    with progress("Playing the offloading game") as advance:
        return play_detector(blueprint.detector, traces, settings, advance=advance)


def _print_json(result: "JobResult") -> None:
    stages = {
        "verification": result.verification,
        "cost": result.cost,
        "offloading": None if isinstance(result.played, TallyhawkError) else result.played.report,
    }
    print_json(
        {"quality": assessment_summary(result.assessment), "monitor": monitor_summary(result.blueprint)}
        | stages
        | dict.fromkeys(result.gaps)
        | {"gaps": result.gaps}
    )


def _print_tables(result: "JobResult") -> None:
    from tallyhawk_cli.views.offloading import print_fleet

    print_assessment(result.assessment)
    print_monitor(result.blueprint)
    if not isinstance(result.verification, TallyhawkError):
        print_verification(result.verification)
    if not isinstance(result.cost, TallyhawkError):
        print_cost(result.cost)
    if not isinstance(result.played, TallyhawkError):
        print_fleet(result.played)
