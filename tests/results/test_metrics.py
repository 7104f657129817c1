import numpy as np
import pytest
from helpers import assert_agrees_with_ultralytics
from hypothesis import given, settings
from hypothesis import strategies as st

from fmsd.results.metrics.average_precision import (
    average_precision,
    bootstrap,
    image_resamples,
    score,
)
from fmsd.results.metrics.matching import Evaluation
from fmsd.search_spaces.settings import MAP_METRICS, Metric

CLASSES = 4


def scenes(seed, images=12):
    """Crowded true boxes of three classes, and detections of four: near, doubled and wrong."""
    rng, truths, detections = np.random.default_rng(seed), [], []
    for index in range(images):
        count = rng.integers(index == 0, 6)
        corners = rng.uniform(0, 25, (count, 2))
        boxes = np.hstack([corners, corners + rng.uniform(15, 35, (count, 2))])
        truth = np.column_stack([rng.integers(CLASSES - 1, size=count), boxes])
        near = truth.repeat(rng.integers(4, size=count), axis=0)
        labels = np.where(rng.random(len(near)) < 0.2, rng.integers(CLASSES), near[:, 0])
        moved = near[:, 1:] + rng.uniform(-1, 1, (len(near), 4)) * rng.uniform(0, 6)
        found = np.column_stack([moved, rng.random(len(near)), labels])
        stray = [[0, 0, 9, 9, rng.random(), rng.integers(CLASSES)]] * (index % 2)
        truths.append(truth)
        detections.append(np.vstack([found, *stray]))
    return truths, detections


def match(truths, detections):
    return Evaluation.match([str(index) for index in range(len(truths))], truths, detections)


@settings(max_examples=30)
@given(st.integers(0, 10_000))
def test_scores_agree_with_ultralytics(seed):
    truths, detections = scenes(seed)
    assert_agrees_with_ultralytics(score(match(truths, detections), CLASSES), truths, detections)


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.lists(st.integers(0, 3), min_size=12, max_size=12).filter(any))
def test_a_weight_counts_as_copies_of_the_image(seed, weights):
    truths, detections = scenes(seed)
    drawn = np.arange(12).repeat(weights)
    copied = match([truths[i] for i in drawn], [detections[i] for i in drawn])
    whole, rows = match(truths, detections), np.array([weights, [1] * 12], float)
    for metric in MAP_METRICS:
        expected = [average_precision(each, CLASSES, metric) for each in (copied, whole)]
        np.testing.assert_allclose(average_precision(whole, CLASSES, metric, rows), expected)


def test_no_detections_score_zero_and_an_absent_class_has_no_score():
    scores = score(match([np.array([[1.0, 0, 0, 5, 5]])], [np.zeros((0, 6))]), 2)
    assert (scores.map50, scores.f1, scores.ap50) == (0, 0, (None, 0))


def test_a_saved_evaluation_scores_the_same():
    evaluation = match(*scenes(0))
    assert score(Evaluation.from_bytes(evaluation.to_bytes()), CLASSES) == score(
        evaluation, CLASSES
    )


def test_shots_of_one_part_are_resampled_together():
    truths, detections = scenes(0)
    once, thrice = match(truths, detections), match(truths * 3, detections * 3)
    groups = np.tile(np.arange(len(truths)), 3)
    spread = bootstrap(once, CLASSES, Metric.MAP50).std()
    assert bootstrap(thrice, CLASSES, Metric.MAP50, groups).std() == pytest.approx(spread, rel=0.05)
    assert bootstrap(thrice, CLASSES, Metric.MAP50).std() < 0.7 * spread


def test_the_bootstrap_scores_every_run_on_the_same_resamples():
    truths, detections = scenes(1)
    drawn = np.arange(12).repeat(image_resamples(12)[7].astype(int))
    for found in (detections, [rows[::2] for rows in detections]):
        resampled = score(match([truths[i] for i in drawn], [found[i] for i in drawn]), CLASSES)
        scores = bootstrap(match(truths, found), CLASSES, Metric.MAP50)
        np.testing.assert_allclose(scores[7], resampled.map50)
