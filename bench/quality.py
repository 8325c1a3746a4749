"""The default integer detector against a 100-tree float forest, on the same held-out programs."""

import numpy as np
from scipy.signal import lfilter
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import tallyhawk
from bench.data import zhao
from bench.detect import pandas_windows
from tallyhawk_cli.views.terminal import print_table


def forest_auc(table, fold_of_run):
    """With the same leaky sum from zero, of its votes about their midpoint."""
    windows, features = pandas_windows(table)
    folds = PredefinedSplit(windows["run"].astype(str).map(fold_of_run))
    forest = RandomForestClassifier(100, n_jobs=-1, random_state=0)
    windows["vote"] = cross_val_predict(forest, features, windows["label"], cv=folds, method="predict_proba")[
        :, 1
    ]
    scores = windows.groupby("run")["vote"].transform(lambda votes: lfilter([1], [1, -7 / 8], votes - 0.5))
    return roc_auc_score(windows["label"], scores)


def main():
    rows = []
    for host, seeds in ("win7", (0, 1, 2)), ("win10", (0,)):
        traces = tallyhawk.read_traces(zhao(host))
        for seed in seeds:
            assessment = tallyhawk.train_and_assess(traces, seed=seed)
            ours = assessment.quality["normal"].auc_roc
            theirs = forest_auc(zhao(host), dict(zip(traces.runs, assessment.fold, strict=True)))
            rows.append((host, seed, ours, theirs, assessment.detector.model().classifier.nodes))
    rows.insert(3, ("win7", "mean", *np.mean([row[2:] for row in rows[:3]], axis=0)))
    print_table(
        "Window AUC-ROC on held-out programs",
        [(*row, f"{a:.4f}", f"{b:.4f}", f"{(1 - b) / (1 - a):.1f}×", f"{n:.0f}") for *row, a, b, n in rows],
        ("data", "split seed", "Tallyhawk", "forest", "less error", "nodes"),
    )
    print("Target: 0.993 on win7 with half the forest's error, in 2,048 nodes (four block RAMs).")


if __name__ == "__main__":
    main()
