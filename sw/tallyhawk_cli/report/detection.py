"""Plots of how a detector tells the classes apart."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve, roc_curve

from tallyhawk.learning.predictions import run_predictions
from tallyhawk.learning.training import Assessment
from tallyhawk.traces.table import CLASSES, Traces
from tallyhawk_cli.report import plots
from tallyhawk_cli.report.page import Plot, Table

_CURVE_POINTS = 400
_RUNS_DRAWN = 20
_RUNS_LISTED = 500
_OUTCOMES = {(0, 1): "false alarm", (1, 0): "missed", (1, 1): "caught", (0, 0): "passed"}
"""By label and prediction."""


def curves(traces: Traces, assessment: Assessment) -> Iterator[Plot]:
    """ROC and precision-recall, over the held-out windows of each mode."""
    roc, precision_recall = {}, {}
    for mode, found in assessment.held_out.items():
        truth, score = traces.require_labels()[found.run[found.scored]], found.score[found.scored]
        precision, recall, _ = precision_recall_curve(truth, score)
        roc[f"{mode} mode"] = _thinned(*roc_curve(truth, score)[:2])
        precision_recall[f"{mode} mode"] = _thinned(recall, precision)
    square = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
    yield plots.lines(
        "ROC curve, over held-out windows", roc, "", xlabel="False-positive rate", ylabel="Recall", **square
    )
    yield plots.lines(
        "Precision against recall, over held-out windows",
        precision_recall,
        "",
        xlabel="Recall",
        ylabel="Precision",
        **square,
    )


def _thinned(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
    """Points at even distances along a curve, so that its corners stay."""
    length = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
    kept = np.unique(length.searchsorted(np.linspace(0, length[-1], _CURVE_POINTS)))
    return x[kept], y[kept]


def scores_over_time(traces: Traces, assessment: Assessment, label: int) -> Plot:
    """Runs of one class, spread evenly from the lowest peak to the highest."""
    found = assessment.held_out["normal"]
    thresholds = np.array([detector.model().threshold for detector in assessment.fold_detectors])
    excess = np.where(found.scored, found.score - thresholds[assessment.fold[found.run]], np.nan)
    peaks = np.full(len(traces.runs), np.nan)
    np.fmax.at(peaks, found.run, excess)
    runs = np.flatnonzero((traces.require_labels() == label) & ~np.isnan(peaks))
    ranks = np.unique(np.linspace(0, len(runs) - 1, _RUNS_DRAWN).round().astype(int))

    def draw(axes: Axes) -> None:
        alarms = []
        for run in runs[np.argsort(peaks[runs], kind="stable")][ranks]:
            rows = np.flatnonzero(found.run == run)
            marker = "." if len(rows) < 20 else ""
            axes.plot(found.window[rows] + 1, excess[rows], marker=marker, color=f"C{label}", alpha=0.5, lw=1)
            alarms += rows[found.verdict[rows] == 1][:1].tolist()
        axes.axhline(0, color="black", linestyle="--", linewidth=1, label="threshold")
        axes.plot(found.window[alarms] + 1, excess[alarms], "k^", markersize=6, label="first alarm")
        axes.locator_params("x", integer=True)

    return plots.plot(
        f"Scores of {len(ranks)} of the {len(runs):,} {CLASSES[label]} runs, from the lowest to the highest",
        draw,
        xlabel="Window",
        ylabel="Score less threshold",
    )


def run_table(traces: Traces, assessment: Assessment) -> Table:
    """Runs with no verdict come first, and then the mistakes."""
    order = ["not scored", *_OUTCOMES.values()]
    rows = sorted(
        (
            (
                run["run"],
                run["program"],
                CLASSES[run["label"]],
                _OUTCOMES.get((run["label"], run["prediction"]), "not scored"),
                "" if run["first_alarm_window"] is None else run["first_alarm_window"] + 1,
            )
            for run in run_predictions(traces, assessment.held_out["normal"]).iter_rows(named=True)
        ),
        key=lambda row: order.index(row[3]),
    )
    rest = f" ({_RUNS_LISTED} of {len(rows):,}; train --predictions writes all)"
    return Table(
        f"What became of each run, mistakes first{rest * (len(rows) > _RUNS_LISTED)}",
        ("Run", "Program", "Label", "Outcome", "Windows to the alarm"),
        rows[:_RUNS_LISTED],
        folded=True,
    )
