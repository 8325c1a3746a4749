"""The options that shape the monitor, which mean the same in every command that builds one."""

import argparse
import re

from tallyhawk.detector import Detector
from tallyhawk.errors import TallyhawkError
from tallyhawk.monitor.blueprint import ASSUMED_INTERVAL_S, Blueprint, Choices
from tallyhawk.monitor.design import ACCELERATORS, BUSES, STYLES
from tallyhawk_cli.options.traces import seconds
from tallyhawk_cli.views.terminal import note


def frequency(text: str) -> float:
    """In hertz, from `100MHz`, `1.2 GHz` or `50e6`."""
    number, scale = re.fullmatch(r"(.*?)\s*([kmg]?)(?:hz)?", text.casefold(), re.DOTALL).groups()  # type: ignore[union-attr]
    return float(number) * 1000 ** ["", "k", "m", "g"].index(scale)


def pin(text: str) -> tuple[str, int]:
    event, _, number = text.rpartition("=")
    if not event or int(number) < 0:
        raise ValueError(text)
    return event, int(number)


def add_hardware_options(parser: argparse.ArgumentParser) -> None:
    """`--counters` and `--interval` are added only where training or the traces have not brought their own."""
    add, default = parser.add_argument_group("hardware").add_argument, Choices()
    for name, options, meaning in (
        ("accelerator", ACCELERATORS, "decide in hardware, or leave the classifier to the host"),
        ("style", STYLES, "how the classifier is built"),
        ("bus", BUSES, "the host's bus"),
    ):
        text = f"{meaning} (default: %(default)s)"
        add(f"--{name}", type=str.lower, choices=options, default=getattr(default, name), help=text)
    add(
        "--contexts",
        type=int,
        default=default.contexts,
        metavar="N",
        help="processes to keep state for (default: 1)",
    )
    add(
        "--clock",
        type=frequency,
        default=default.clock_hz,
        metavar="RATE",
        help="such as 50MHz (default: 100MHz; in demo, the example's own)",
    )
    add(
        "--pin",
        type=pin,
        action="append",
        metavar="EVENT=N",
        help="an event's input; give one for each event",
    )
    add("--event-inputs", type=int, metavar="N", help="(default: up to the highest pin)")
    add(
        "--increment-bits",
        type=int,
        metavar="N",
        help="an input's width (default: enough for the training counts)",
    )
    add(
        "--model-words",
        type=int,
        metavar="N",
        help="the size of the model RAM (default: what training allowed)",
    )
    add("--prefix", default="", metavar="NAME", help="goes before the name of every module")
    add("--blank", action="store_true", help="wake stopped and without a model, as an ASIC's RAM must")
    for name, kind, metavar, meaning in (
        ("--counters", int, "N", "single counters to build (default: as in training)"),
        ("--interval", seconds, "SECONDS", "the training traces' interval, where the detector lacks it"),
    ):
        if name not in parser.format_usage():
            add(name, type=kind, metavar=metavar, help=meaning)


def chosen_hardware(args: argparse.Namespace) -> Choices:
    pins = dict(args.pin or ())
    if len(pins) < len(args.pin or ()):
        raise TallyhawkError("--pin: an event is given two pins")
    same = "accelerator style bus contexts counters event_inputs increment_bits model_words prefix blank"
    options = {name: getattr(args, name) for name in same.split()}
    return Choices(clock_hz=args.clock, interval_s=args.interval, pins=pins or None, **options)


def chosen_blueprint(args: argparse.Namespace, detector: Detector | None = None) -> Blueprint:
    blueprint = Blueprint.of(detector or Detector.load(args.detector), **vars(chosen_hardware(args)))
    if blueprint.interval_is_assumed:
        note(
            f"The training traces did not give their interval, so the monitor samples every {ASSUMED_INTERVAL_S:g} s. "
            "If they had another, give --interval."
        )
    return blueprint
