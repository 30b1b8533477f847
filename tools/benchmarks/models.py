"""CPU time of the classifiers against scikit-learn's own routes, and of `train` with its defaults.

`--large` adds tables of 5000 cases and of 5000 features.
"""

import statistics
import sys
import time

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import LeaveOneOut, RepeatedStratifiedKFold, cross_validate
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from lungtexture.models import ForwardSelection, train
from lungtexture.models.bayes import repeated_twofold
from Testing.models.cohorts import LABEL, cohort


def timed(work, runs=1):
    """The median CPU seconds, and the last result."""
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return statistics.median(seconds), result


def row(name, ours, theirs=None):
    peer = f"{theirs:.2f} | {theirs / ours:.0f}x" if theirs else "– | –"
    print(f"| {name} | {ours:.3f} | {peer} |", flush=True)


def bayes():
    labels = np.arange(24) < 11
    values = np.random.default_rng(0).normal(labels)
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=1000, random_state=0)
    ours, _ = timed(lambda: repeated_twofold(values, labels), runs=9)
    theirs, _ = timed(lambda: cross_validate(LinearDiscriminantAnalysis(), values[:, None], labels, cv=folds))
    row("Linear Bayes normal, 24 cases, 1000 twofold repeats", ours, theirs)


def forward():
    random, labels = np.random.default_rng(0), (np.arange(75) < 42).astype(int)
    values = random.normal(size=(75, 76)) + random.normal(size=(75, 1)) + labels[:, None] * random.uniform(0.4, 1, 76)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    selector = SequentialFeatureSelector(SVC(kernel="linear"), n_features_to_select=4, cv=LeaveOneOut())
    ours, picked = timed(lambda: ForwardSelection(4).fit(values, labels).order_, runs=3)
    theirs, _ = timed(lambda: selector.fit(values, labels))
    same = sorted(picked) == list(selector.get_support(indices=True))
    row(f"Forward selection, 4 of 76, 75 cases ({'same' if same else 'OTHER'} picks)", ours, theirs)


def defaults(sizes):
    for cases, features in sizes:
        table = cohort(cases, features)
        row(f"`train`, {cases} cases x {features} features", timed(lambda: train(table, **LABEL))[0])  # noqa: B023


if __name__ == "__main__":
    print("| Work | LungTexture (CPU s) | scikit-learn (CPU s) | Ratio |\n| --- | --- | --- | --- |")
    with threadpool_limits(1):
        bayes()
        forward()
        defaults([(100, 1000), *([(200, 5000), (5000, 500)] if "--large" in sys.argv else [])])
