"""AP, precision, recall and F1, by the same definitions as Ultralytics' validator."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...search_spaces.settings import MAP_METRICS, Metric
from ..store.records import Scores
from .auroc import image_auroc
from .matching import IOU_THRESHOLDS, Evaluation, Floats, Ints

RESAMPLES = 500

# The columns of `Evaluation.hit` that each metric averages over.
_THRESHOLDS = {Metric.MAP50: [0], Metric.MAP75: [5], Metric.MAP50_95: range(len(IOU_THRESHOLDS))}
_RECALLS = np.linspace(0, 1, 101)
# The share of the area that the first n of those recalls stand for, by the trapezoid rule.
_AREA_OF_FIRST = np.concatenate([[0], np.arange(0.5, 100), [100]]) / 100
CONFIDENCES = np.linspace(0, 1, 1000)
_F1_SMOOTHING = 101
_RESAMPLES_AT_ONCE = 50  # bounds the memory that a large split takes


def average_precision(
    evaluation: Evaluation, classes: int, metric: Metric, image_weights: Floats | None = None
) -> Floats:
    """Each class's AP in percent; NaN for a class with no true box.

    An image of weight n counts as n copies of it. Several rows of weights give as many rows of AP.
    """
    weights = np.ones(len(evaluation.image_digests)) if image_weights is None else image_weights
    ap = np.full((*weights.shape[:-1], classes), np.nan)
    for label in np.unique(evaluation.truth_label):
        truths = weights[..., evaluation.truth_image[evaluation.truth_label == label]].sum(axis=-1)
        ranked = _ranked(evaluation, label)
        weight = weights[..., evaluation.image[ranked]]
        claimed = weight.cumsum(axis=-1)
        areas = [
            _area(weight[..., hit].cumsum(axis=-1), claimed[..., hit], truths)
            for hit in evaluation.hit[ranked].T[_THRESHOLDS[metric]]
        ]
        ap[..., label] = np.where(truths > 0, 100 * np.mean(areas, axis=0), np.nan)
    return ap


def score(evaluation: Evaluation, classes: int) -> Scores:
    ap = {metric: average_precision(evaluation, classes, metric) for metric in MAP_METRICS}
    curves = Curves.of(evaluation)
    best = curves.best
    precision, recall, f1 = (100 * float(each[:, best].mean()) for each in curves)
    return Scores(
        precision=precision,
        recall=recall,
        f1=f1,
        map50=float(np.nanmean(ap[Metric.MAP50])),
        map75=float(np.nanmean(ap[Metric.MAP75])),
        map50_95=float(np.nanmean(ap[Metric.MAP50_95])),
        ap50=_without_nan(ap[Metric.MAP50]),
        ap50_95=_without_nan(ap[Metric.MAP50_95]),
        image_auroc=_without_nan(image_auroc(evaluation)[None])[0],
    )


def bootstrap(
    evaluation: Evaluation, classes: int, metric: Metric, groups: Ints | None = None
) -> Floats:
    """The metric on each resample of the images. Runs on one split all get the same resamples.

    `groups` numbers the images from zero. Those with one number are drawn together.
    """
    groups = np.arange(len(evaluation.image_digests)) if groups is None else groups
    weights = image_resamples(int(groups.max()) + 1)[:, groups]
    weights = weights[weights[:, evaluation.truth_image].any(axis=1)]
    if metric is Metric.IMAGE_AUROC:
        return (areas := image_auroc(evaluation, weights))[~np.isnan(areas)]
    chunks = np.array_split(weights, RESAMPLES // _RESAMPLES_AT_ONCE)
    ap = np.concatenate([average_precision(evaluation, classes, metric, each) for each in chunks])
    return np.asarray(np.nanmean(ap, axis=1))


@cache
def image_resamples(images: int, count: int = RESAMPLES) -> Floats:
    """How often each image is drawn, in each of `count` seeded draws with replacement."""
    draws = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), count)
    return draws.astype(float)


def _ranked(evaluation: Evaluation, label: int) -> Ints:
    own = np.flatnonzero(evaluation.label == label)
    return own[np.argsort(-evaluation.confidence[own], kind="stable")]


def _area(found: Floats, claimed: Floats, truths: Floats) -> Floats:
    """Under the precision envelope, sampled at 101 recalls, given the running totals at each hit.

    The envelope is a staircase: a hit's step covers the recalls that the hits before fell short of.
    """
    precision = found / np.maximum(claimed, 1e-16)
    envelope = np.flip(np.maximum.accumulate(np.flip(precision, -1), axis=-1), -1)
    recall = found / np.maximum(truths, 1e-16)[..., None]
    widths = np.diff(_AREA_OF_FIRST[np.searchsorted(_RECALLS, recall)], prepend=0)
    # Rounded, so that two perfect detectors tie whatever the order of the sum.
    return np.asarray((envelope * widths).sum(axis=-1).round(12))


class Curves(NamedTuple):
    """For each class that has a true box, a row over the confidences. Values run from 0 to 1."""

    precision: Floats
    recall: Floats
    f1: Floats

    @classmethod
    def of(cls, evaluation: Evaluation, confidences: Floats = CONFIDENCES) -> "Curves":
        labels, truths = np.unique(evaluation.truth_label, return_counts=True)
        precision, recall = np.zeros((2, len(labels), len(confidences)))
        for row, label in enumerate(labels):
            if len(ranked := _ranked(evaluation, label)):
                found = evaluation.hit[ranked, 0].cumsum()
                at = (-confidences, -evaluation.confidence[ranked])
                precision[row] = np.interp(*at, found / np.arange(1, len(ranked) + 1), left=1)
                recall[row] = np.interp(*at, found / truths[row], left=0)
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-16)
        return cls(precision, recall, f1)

    @property
    def best(self) -> int:
        """The column where the classes' mean F1, smoothed, peaks."""
        padded = np.pad(self.f1.mean(axis=0), _F1_SMOOTHING // 2, mode="edge")
        return int(np.convolve(padded, np.ones(_F1_SMOOTHING) / _F1_SMOOTHING, "valid").argmax())


def _without_nan(values: Floats) -> tuple[float | None, ...]:
    return tuple(None if np.isnan(value) else float(value) for value in values)
