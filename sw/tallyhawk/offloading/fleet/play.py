"""Playing on a real detector, and what came of it for the windows."""

from dataclasses import dataclass, replace

import numpy as np

from tallyhawk.detector import Detector
from tallyhawk.errors import TallyhawkError
from tallyhawk.jobs.progress import Advance, silently
from tallyhawk.offloading.experiment import Run, run
from tallyhawk.offloading.fleet.deployment import Deployment, Score, deploy, golden_score
from tallyhawk.offloading.fleet.game import FleetGame, require_unset
from tallyhawk.offloading.fleet.stream import Tally
from tallyhawk.offloading.game import Levels
from tallyhawk.offloading.learners.table import QTable
from tallyhawk.offloading.log import Log
from tallyhawk.offloading.settings import Settings
from tallyhawk.traces.table import Traces


@dataclass(frozen=True)
class Service:
    """What a way of offloading gave, by window, over all slots of all devices and seeds."""

    recall: float
    false_positive_rate: float
    mean_delay_ms: float
    p95_delay_ms: float
    sent_share: float
    bytes_sent: float
    """By all devices in one seed's run."""


@dataclass(frozen=True)
class FleetReport:
    service: dict[str, Service]
    """For `never`, the learner, and `always`."""
    recall_alone: float
    """That of a device with no server, and a threshold set for the learner's false-positive rate."""
    refitted: bool
    """Whether the devices ran a refit of the detector, since it had seen too many of the programs."""
    synthetic: bool
    programs: dict[str, int]
    """How many served for `learning`, `validation` and `replay`."""
    unscored_share: float
    """Of the replayed windows. They lack a count, so they have no verdict and enter no other figure."""
    window_bytes: int
    server_nodes: int
    validation_gains: tuple[float, ...]
    """The rise in balanced accuracy at each rate, which the devices were paid by."""
    replay_gains: tuple[float, ...]
    """The same on the replayed programs, which no device knew."""


@dataclass(frozen=True)
class FleetRun(Run):
    deployment: Deployment
    report: FleetReport


def play_detector(
    detector: Detector,
    traces: Traces,
    settings: Settings | None = None,
    *,
    score: Score = golden_score,
    table: QTable | None = None,
    advance: Advance = silently,
) -> FleetRun:
    """Let devices that run `detector` learn how much to offload, on programs of `traces` that no model saw.

    If the detector has seen too many of them, the devices run a refit of its recipe, and the report says so.
    Raises `TooFewPrograms` if even that leaves none to replay.
    """
    settings = settings or Settings()
    plain = settings.games()
    for game in plain.values():
        require_unset(game)
    deployment = deploy(detector, traces, settings.fleet, score)
    games = {slot: FleetGame.of(game, deployment, settings.fleet) for slot, game in plain.items()}
    played = run(settings, table=table, games=games, advance=advance)

    log = played.log
    actions: dict[str, Levels | int] = {
        "never": 0,
        played.learner: log.action,
        "always": settings.game.rate_steps,
    }
    logs = {
        name: replace(log, action=np.broadcast_to(each, log.action.shape)) for name, each in actions.items()
    }
    service = {name: _service(each, deployment) for name, each in logs.items()}
    report = FleetReport(
        service=service,
        recall_alone=deployment.replay.recall_alone(service[played.learner].false_positive_rate),
        refitted=deployment.refitted,
        synthetic=deployment.synthetic,
        programs={name: len(programs) for name, programs in deployment.programs.items()},
        unscored_share=float(1 - deployment.replay.scored.mean()),
        window_bytes=deployment.window_bytes,
        server_nodes=deployment.server_nodes,
        validation_gains=games[0].gains,
        replay_gains=deployment.replay.gain_curve(games[0].rates),
    )
    return FleetRun(played.learner, log, played.table, deployment, report)


def _service(log: Log, deployment: Deployment) -> Service:
    stream, tallies, sent_windows, spectra = deployment.replay, [], 0, []
    for index, slots, game, move in log.pieces():
        queue = stream.queue(stream.windows(log.seeds[index], slots, game.devices))
        sent = stream.sent(queue, move.rate)
        tallies.append(stream.tally(queue, sent))
        sent_windows += int(sent.sum())
        delay = stream.latency_ms[queue] + sent * game.round_trip(move)[..., None]
        spectra.append(np.unique(delay[stream.scored[queue]], return_counts=True))
    tally = Tally(*np.sum(tallies, 0).tolist())
    delays, counts = map(np.concatenate, zip(*spectra, strict=True))
    if not tally.malware or not tally.benign:
        raise TallyhawkError("the devices replayed no scored window of one class; play more slots")
    return Service(
        recall=tally.recall,
        false_positive_rate=tally.false_positive_rate,
        mean_delay_ms=float(np.average(delays, weights=counts)),
        p95_delay_ms=float(np.quantile(delays, 0.95, weights=counts, method="inverted_cdf")),
        sent_share=sent_windows / (tally.malware + tally.benign),
        bytes_sent=sent_windows * deployment.window_bytes / len(log.seeds),
    )
