"""Variants of recorded runs, made by arithmetic on their counts. They are not recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tallyhawk.traces.table import MISSING, Traces, check_size

Kind = Literal["stretched", "paused", "combined", "diluted", "late"]

STRENGTHS: dict[Kind, tuple[float, float]] = {
    "stretched": (1.0, 4.0),  # how many times as long the same work takes
    "paused": (0.1, 0.5),  # the share of the time spent asleep
    "combined": (0.25, 0.75),  # the share of the time taken from another run of the same class
    "diluted": (0.1, 0.75),  # the share of each interval spent on the work of a benign run
    "late": (1.0, 6.0),  # the windows of a benign run that come first
}
"""The range from which a variant's strength is drawn, unless one is asked for."""

Counts = NDArray[np.float64]
"""By interval and event, with NaN where a count is missing, so that whatever draws on it is missing too."""


@dataclass(frozen=True)
class Variants:
    traces: Traces
    parent: NDArray[np.int64]
    """The run that each variant was made from, whose program and label it has."""
    onset: NDArray[np.int64]
    """The first window in which that parent's work shows."""


def vary(
    traces: Traces,
    side: NDArray[np.int64],
    span: int,
    seed: int,
    kinds: Sequence[Kind] = tuple(STRENGTHS),
    strength: float | None = None,
    copies: int = 1,
) -> Variants:
    """Variants of each run that lasts for a window of `span` intervals, each of one of `kinds`.

    Benign runs get them too, or being a variant would pass for a sign of malware. A second run is drawn from
    the same `side` of the split; where that side has no fitting one, the variant is left out.
    """
    labels, random, usable = traces.require_labels(), np.random.default_rng(seed), traces.lengths >= span
    check_size(copies * len(traces.counts), len(traces.events))
    donors = {
        (place, label): np.flatnonzero(usable & (side == place) & (labels == label))
        for place in set(side.tolist())
        for label in (0, 1)
    }

    def counts(run: int) -> Counts:
        rows = traces.counts[traces.starts[run] : traces.starts[run + 1]]
        return np.where(rows == MISSING, np.nan, rows)

    made, parents, onsets = [traces.counts[:0]], [], []
    for run in np.flatnonzero(usable).repeat(copies).tolist():
        kind = kinds[int(random.integers(len(kinds)))]
        others = donors[side[run], 0 if kind in ("diluted", "late") else labels[run]]
        if len(others):
            amount = random.uniform(*STRENGTHS[kind]) if strength is None else strength
            own, other = counts(run), counts(others[random.integers(len(others))])
            rows = _change(kind, own, other, amount, span, random)
            made.append(np.fmax(np.rint(rows), MISSING).astype(np.int64))  # fmax takes MISSING over NaN
            parents.append(run)
            onsets.append((len(rows) - len(own)) // span)
    table = replace(
        traces,
        counts=np.concatenate(made),
        starts=np.cumsum([len(rows) for rows in made]),
        runs=tuple(f"{traces.runs[run]}~{number}" for number, run in enumerate(parents)),
        programs=tuple(traces.programs[run] for run in parents),
        labels=labels[parents],
        coverage={},
    )
    return Variants(table, np.array(parents, np.int64), np.array(onsets, np.int64))


def _change(
    kind: Kind, own: Counts, other: Counts, amount: float, span: int, random: np.random.Generator
) -> Counts:
    """The parent's work lasts as long as the parent did, so that it has as many chances of an alarm."""
    if kind == "stretched":
        return _slow(own, 1 / amount)
    if kind == "late":
        return np.concatenate([np.resize(other, (round(amount) * span, own.shape[1])), own])
    other = np.resize(other, own.shape)
    if kind == "diluted":
        return _slow(own, 1 - amount) + _slow(other, amount)
    # Stretches of a quarter of a window on average are given over to sleep, or to the other run.
    stretch = np.cumsum(random.random(len(own)) < 4 / max(span, 4))
    away = (random.random(stretch[-1] + 1) < amount)[stretch]
    result = np.zeros_like(own)
    result[~away] = own[: np.count_nonzero(~away)]
    if kind == "combined":
        result[away] = other[: np.count_nonzero(away)]
    return result


def _slow(counts: Counts, speed: float) -> Counts:
    """The same work at a `speed` of at most 1, where an interval draws on one recorded interval or two."""
    rows, shares = _slow_schedule(len(counts), speed)
    return (shares * counts.take(rows, axis=0)).sum(axis=0)


@lru_cache(8)
def _slow_schedule(length: int, speed: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The two rows that each interval draws on, and how much of each. Where one suffices, it stands twice."""
    begin = np.arange(length) * speed
    row = begin.astype(np.intp)
    spill = np.maximum(begin + speed - (row + 1), 0)
    following = np.minimum(row + (spill > 0), length - 1)
    return np.stack([row, following]), np.stack([speed - spill, spill])[..., None]
