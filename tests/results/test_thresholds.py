import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmsd.nas.deployment.visualize import similarity
from fmsd.results.metrics.error_analysis import confusion, worst_images
from fmsd.results.metrics.matching import Evaluation
from fmsd.results.metrics.thresholds import Inspection, Threshold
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


def test_rates_count_images_and_have_exact_intervals():
    inspection = Inspection.of(parts([0.9] * 8 + [0.1] * 2, [0.2] * 20), Threshold(0.5))
    escapes, rejects = inspection.escapes, inspection.false_rejects
    assert (escapes.count, escapes.images, rejects.count, rejects.images) == (2, 10, 0, 20)
    assert (escapes.low, escapes.high, rejects.high) == pytest.approx(
        (2.52, 55.61, 16.84), abs=0.01
    )
    assert Inspection.of(parts([0.9], []), Threshold(0.5)).false_rejects is None


def test_the_best_f1_lies_between_true_and_false_detections():
    assert 0.3 < Threshold.set_on(parts([0.8] * 9, [0.3] * 9), 0.001).value < 0.8


@given(st.lists(st.integers(2, 999), min_size=1, max_size=60), st.integers(1, 100))
def test_min_recall_takes_the_highest_threshold_that_reaches_it(thousandths, percent):
    validation = parts(np.array(thousandths) / 1000, [0.5])
    threshold = Threshold.set_on(validation, 0.001, percent / 100)
    at, above = (
        Inspection.of(validation, Threshold(threshold.value + d)).escapes for d in (0, 5e-4)
    )
    assert 100 - at.percent + 1e-9 >= percent > 100 - above.percent


def test_a_recall_out_of_reach_is_refused():
    with pytest.raises(InputError, match="only 1 of 2"):
        Threshold.set_on(
            evaluation(([(0, HERE)], [(0, HERE, 0.9)]), ([(0, HERE)], [])), 0.001, 0.98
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
