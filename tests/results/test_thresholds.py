import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from fmsd.nas.deployment.visualize import similarity
from fmsd.results.metrics.auroc import image_auroc
from fmsd.results.metrics.defect_sizes import recall_by_size
from fmsd.results.metrics.error_analysis import confusion, worst_images
from fmsd.results.metrics.inspection import Rate, TradeOff, images_needed
from fmsd.results.metrics.label_errors import Fault, suspects
from fmsd.results.metrics.matching import Evaluation
from fmsd.results.metrics.thresholds import Aim, Threshold, best_f1
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.shape import Shape

HERE, THERE = [0, 0, 9, 9], [50, 50, 59, 59]


def evaluation(*images):
    """Each image is its true (label, box) and its detected (label, box, confidence)."""
    truths = [np.array([[label, *box] for label, box in own]).reshape(-1, 5) for own, _ in images]
    found = [
        np.array([[*box, c, label] for label, box, c in own]).reshape(-1, 6) for _, own in images
    ]
    return Evaluation.match(list(map(str, range(len(images)))), truths, found)


def parts(defective, good):
    """Each part with one detection of this confidence."""
    return evaluation(
        *(([(0, HERE)], [(0, HERE, confidence)]) for confidence in defective),
        *(([], [(0, THERE, confidence)]) for confidence in good),
    )


def outcome(record, threshold):
    return TradeOff.of(record, Threshold(threshold), 0.001).chosen


def test_rates_count_images_and_have_exact_intervals():
    inspection = outcome(parts([0.9] * 8 + [0.1] * 2, [0.2] * 20), 0.5)
    escapes, rejects = inspection.escapes, inspection.false_rejects
    assert (escapes.count, escapes.images, rejects.count, rejects.images) == (2, 10, 0, 20)
    assert (escapes.low, escapes.high, rejects.high) == pytest.approx(
        (2.52, 55.61, 16.84), abs=0.01
    )
    assert outcome(parts([0.9], []), 0.5).false_rejects is None


def test_the_best_f1_lies_between_true_and_false_detections():
    assert 0.3 < Threshold.set_on(parts([0.8] * 9, [0.3] * 9), 0.001).value < 0.8


@given(st.lists(st.integers(2, 999), min_size=1, max_size=60), st.integers(1, 100))
def test_min_recall_takes_the_highest_threshold_that_reaches_it(thousandths, percent):
    validation = parts(np.array(thousandths) / 1000, [0.5])
    threshold = Threshold.set_on(validation, 0.001, Aim(percent / 100))
    at, above = (outcome(validation, threshold.value + d).escapes for d in (0, 5e-4))
    assert 100 - at.percent + 1e-9 >= percent > 100 - above.percent


def test_a_recall_out_of_reach_is_refused():
    with pytest.raises(InputError, match="only 1 of 2"):
        Threshold.set_on(
            evaluation(([(0, HERE)], [(0, HERE, 0.9)]), ([(0, HERE)], [])), 0.001, Aim(0.98)
        )


CONFIDENCES = st.lists(st.integers(2, 999).map(lambda n: n / 1000), min_size=1, max_size=40)


@given(CONFIDENCES, CONFIDENCES, st.integers(1, 100), st.integers(0, 100))
def test_two_aims_are_both_met_or_the_nearest_pairs_are(defective, good, recall, rejects):
    validation = parts(defective, good)

    def assert_met(aim):
        found = outcome(validation, Threshold.set_on(validation, 0.001, aim).value)
        assert 100 - found.escapes.percent + 1e-6 >= 100 * aim.min_recall
        assert found.false_rejects.percent <= 100 * aim.max_false_rejects + 1e-6

    is_possible = any(
        100 * np.mean(np.greater(defective, t)) >= recall - 1e-6
        and 100 * np.mean(np.greater(good, t)) <= rejects + 1e-6
        for t in np.subtract([*defective, *good], 5e-4)
    )
    if is_possible:
        assert_met(Aim(recall / 100, rejects / 100))
        return
    with pytest.raises(InputError, match="No threshold meets both") as refusal:
        Threshold.set_on(validation, 0.001, Aim(recall / 100, rejects / 100))
    nearest = re.findall(r"\n  --min-recall (\S+) --max-false-rejects (\S+)", str(refusal.value))
    assert nearest
    for pair in nearest:
        assert_met(Aim(*map(float, pair)))


def test_a_limit_on_false_rejects_keeps_all_the_recall_that_it_can_and_needs_good_parts():
    validation = parts([0.3, 0.6, 0.9], [0.1] * 8 + [0.4, 0.7])
    assert Threshold.set_on(validation, 0.001, Aim(None, 0.1)).value == pytest.approx(0.5, abs=1e-3)
    assert Threshold.set_on(validation, 0.001, Aim(None, 0)).value == pytest.approx(0.8, abs=1e-3)
    with pytest.raises(InputError, match="--good PATH"):
        Threshold.set_on(parts([0.9], []), 0.001, Aim(None, 0.1))


def test_the_default_spares_good_parts_only_where_that_costs_few_escapes():
    def boards(surest, good):
        """Each has a second defect, which keeps the best F1 low."""
        two = ([(0, HERE), (0, THERE)], [(0, HERE, 0.95), (0, THERE, 0.4)])
        return evaluation(*[two] * 30).joined(parts(surest, good))

    free = boards([0.9] * 10, [0.6] * 5 + [0.01] * 5)
    assert best_f1(free, 0.001) < 0.4
    assert Threshold.set_on(free, 0.001) == (pytest.approx(0.75, abs=1e-3), None, None, True)
    for record in (boards([0.5] * 10, [0.6] * 5 + [0.01] * 5), boards([0.9] * 10, [0.6] * 5)):
        assert Threshold.set_on(record, 0.001) == Threshold(best_f1(record, 0.001))


@given(CONFIDENCES, CONFIDENCES)
def test_a_trade_off_is_monotonic_and_holds_the_chosen_threshold(defective, good):
    trade_off = TradeOff.of(parts(defective, good), Threshold(0.5), 0.001)
    for rows in (trade_off.table, trade_off.curve):
        counts = np.array([(each.escapes.count, -each.false_rejects.count) for each in rows])
        assert (np.diff(counts, axis=0) >= 0).all() and trade_off.chosen in rows


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_a_promise_needs_just_enough_images_for_its_interval(rate):
    enough, fewer = (Rate.of(np.zeros(images_needed(rate) - less, bool)) for less in (0, 1))
    assert enough.high <= 100 * rate < fewer.high


@given(CONFIDENCES, CONFIDENCES)
def test_image_auroc_is_mann_and_whitneys_and_a_weight_counts_as_copies(defective, good):
    def expected(first, second):
        return 100 * mannwhitneyu(first, second).statistic / len(first) / len(second)

    weights = np.ones((2, len(defective) + len(good)))
    weights[1, -1] = 3
    assert image_auroc(parts(defective, good), weights) == pytest.approx(
        [expected(defective, good), expected(defective, good + good[-1:] * 2)]
    )
    assert np.isnan(image_auroc(parts(defective, [])))


def test_recall_by_size_and_suspect_labels():
    large = [0, 0, 40, 40]
    record = evaluation(
        ([(0, large)], [(0, large, 0.9), (1, THERE, 0.8)]),
        ([(0, large)], [(1, large, 0.7), (0, large, 0.1)]),
        ([(0, HERE)], []),
        ([(0, HERE)], [(0, HERE, 0.3)]),
    )
    bands = [(a, b, recall.percent) for a, b, recall in recall_by_size(record, 0.5)]
    assert bands == [(9, 9, 0), (40, 40, 100)]
    assert [(each.fault, each.image) for each in suspects(record)] == list(
        zip(Fault, range(3), strict=True)
    )


def test_confusion_and_the_worst_images():
    record = evaluation(
        ([(0, HERE)], [(0, HERE, 0.9), (1, HERE, 0.6)]),  # one box, with a second guess
        ([(0, HERE), (0, THERE)], [(1, HERE, 0.9)]),
        ([(1, HERE)], [(1, HERE, 0.2)]),
        ([], [(1, THERE, 0.9)]),
    )
    assert confusion(record, 2, 0.5).tolist() == [[1, 1, 1], [0, 0, 1], [0, 1, 0]]
    assert worst_images(record, 0.5) == [(2, 1, 0), (1, 2, 1), (3, 0, 1), (0, 0, 0)]


def test_similarity_compares_boxes_with_the_rest_of_the_image_and_not_its_padding():
    features = np.zeros((2, 8, 8))
    features[1] = 99  # the padding, but for the four rows of the image
    features[:, 2:6] = np.array([1, 0])[:, None, None]
    features[:, 2:4, :2] = 1
    box, whole = np.array([0, 0, 32, 32]), np.array([0, 0, 128, 64])
    assert similarity(features, [box], (128, 64), Shape(64, 64)) == pytest.approx(0.5**0.5)
    assert similarity(features, [whole], (128, 64), Shape(64, 64)) is None


def test_a_model_with_low_confidences_gets_a_threshold_between_defects_and_noise():
    truths = [np.array([[0, 0, 0, 9, 9]], float)] * 10
    noise = [[20, 20, 30, 30, confidence, 0] for confidence in np.linspace(0.001, 0.004, 9)]
    found = [np.array([[0, 0, 9, 9, 0.02, 0], *noise])] * 10
    threshold = Threshold.set_on(Evaluation.match(list("abcdefghij"), truths, found), floor=0.001)
    assert 0.004 < threshold.value < 0.02
