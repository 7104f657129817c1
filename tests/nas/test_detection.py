"""From a network's output to the boxes of whole images."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from ultralytics.utils.nms import non_max_suppression

from fmsd.nas.data.cache import ImageCache
from fmsd.nas.detection.nms import PASS, candidates, suppress, surest
from fmsd.nas.detection.predictor import Predictor
from fmsd.nas.runtimes.pipeline import pipeline_of
from fmsd.nas.standalone import Detector
from fmsd.nas.training.device_loader import DeviceLoader
from fmsd.nas.training.evaluate import fit_iou
from fmsd.results.store.records import Subset
from fmsd.search_spaces.settings import Settings
from fmsd.search_spaces.shape import Shape

TILED = Settings(imgsz=320, aspect=1.25, crop=96, epochs=1)


@given(
    st.integers(0, 1000),
    st.sampled_from([0.3, 0.7]),
    st.sampled_from([5, 300]),
    st.integers(1, 4),
)
def test_nms_of_a_batch_keeps_what_ultralytics_keeps(seed, iou, max_det, images):
    output = torch.rand(images, 7, 200, generator=torch.Generator().manual_seed(seed))
    output[:, :2] *= 20
    output[:, 2:4] = 10 + 30 * output[:, 2:4]
    output[1:2, 4:] = 0
    found = candidates(output, 0.2, end2end=False)
    ours = suppress(surest(found, 30_000, passes_per_image=1), iou, max_det)
    theirs = non_max_suppression(
        output.clone(),
        0.2,
        iou,
        multi_label=True,
        max_det=max_det,
        max_time_img=99,
        max_wh=99,
    )
    torch.testing.assert_close([ours[ours[:, PASS] == n, :PASS] for n in range(images)], theirs)


@given(st.integers(0, 1000), st.sampled_from([0.3, 0.7]))
def test_a_deployed_detector_keeps_what_ultralytics_keeps(seed, iou):
    output = torch.rand(1, 7, 200, generator=torch.Generator().manual_seed(seed))
    output[:, :2] *= 20
    output[:, 2:4] = 10 + 30 * output[:, 2:4]
    settings = Settings(imgsz=64, epochs=1, iou=iou)
    detector = Detector(
        lambda _: output.numpy(), pipeline_of(settings, Shape(64, 64), end2end=False)
    )
    (theirs,) = non_max_suppression(output.clone(), 0.25, iou, max_time_img=99, max_wh=99)
    ours = detector(np.zeros((64, 64, 3), np.uint8))
    np.testing.assert_allclose(ours, theirs.clip(min=0), atol=1e-4)


def white_patches(images, _max_det):
    """A perfect detector, which is surer of what it sees more of."""
    outputs = torch.zeros(len(images), 5, 8)
    for image, output in zip(images, outputs, strict=True):
        regions = cv2.connectedComponentsWithStats((image[0] > 0.9).byte().numpy())[2][1:]
        for cell, (x, y, width, height, area) in enumerate(regions.tolist()):
            box = [x + width / 2, y + height / 2, width, height]
            output[:, cell] = torch.tensor([*box, 0.5 + area / 20_000])
    return outputs


def found_among(*boxes, zoom=1):
    pixels = np.zeros((256 * zoom, 320 * zoom, 3), np.uint8)
    for left, top, right, bottom in zoom * np.array(boxes):
        pixels[top:bottom, left:right] = 255
    predictor = Predictor(network=white_patches, end2end=False, input=Shape(96, 96), settings=TILED)
    assert len(predictor.corners) == 20

    def network(tiles):
        return white_patches(torch.tensor(np.stack(tiles)).permute(0, 3, 1, 2) / 255, 0).numpy()

    deployed = Detector(network, pipeline_of(TILED, predictor.input, end2end=False))
    np.testing.assert_array_equal(scored := predictor(pixels), deployed(pixels))
    return sorted(scored[:, :4].tolist())


@given(st.integers(0, 300), st.integers(0, 240), st.integers(3, 320), st.integers(3, 256))
@example(86, 86, 20, 20)  # where four tiles meet
@example(0, 100, 320, 4)  # a scratch across the frame
@example(0, 0, 320, 256)
def test_a_defect_of_any_size_is_found_once_wherever_the_tiles_cut_it(left, top, width, height):
    box = [left, top, min(left + width, 320), min(top + height, 256)]
    assert found_among(box) == [box]


def test_tiled_images_in_one_batch_keep_their_own_boxes():
    boxes, frames = [[40, 10, 94, 30], [200, 100, 310, 250]], torch.zeros(2, 3, 256, 320)
    for frame, (left, top, right, bottom) in zip(frames, boxes, strict=True):
        frame[:, top:bottom, left:right] = 1
    predictor = Predictor(network=white_patches, end2end=False, input=Shape(96, 96), settings=TILED)
    found = predictor.boxes(predictor.look_at(frames), [(320, 256)] * 2)
    assert [each[:, :4].tolist() for each in found] == [[box] for box in boxes]


def test_neighbours_on_a_border_stay_apart_and_come_back_in_the_images_own_pixels():
    boxes = [[40, 10, 94, 30], [98, 10, 170, 30], [40, 34, 170, 50]]
    assert found_among(*boxes, zoom=3) == sorted((3 * np.array(boxes)).tolist())


@pytest.mark.parametrize(("are_two", "iou"), [(False, 0.4), (True, 0.5)])
def test_the_iou_of_nms_is_fitted_to_validation(are_two, iou):
    """Two boxes overlap by 0.45. They are one defect found twice, or two defects."""
    boxes = [[0, 0, 0, 29, 20], [0, 11, 0, 40, 20], [0, 0, 40, 20, 60]]
    output = torch.tensor([[14.5, 10, 29, 20, 0.9], [25.5, 10, 29, 20, 0.8], [10, 50, 20, 20, 0.7]])
    truth = np.array(boxes if are_two else boxes[::2], float)
    cache = ImageCache(
        classes=1,
        shape=Shape(64, 64),
        store=np.zeros((1, 64, 64, 3), np.uint8),
        digests=("a",),
        subsets={Subset.VAL: np.array([0])},
        sizes=np.array([[64, 64]]),
        boxes=truth,
        box_starts=np.array([0, len(truth)]),
    )
    predictor = Predictor(
        network=lambda *_: output.T[None],
        end2end=False,
        input=cache.shape,
        settings=Settings(imgsz=64, epochs=1, iou="auto"),
    )
    fitted, evaluation = fit_iou(predictor, DeviceLoader(cache, torch.device("cpu")))
    assert (fitted.settings.iou, evaluation.hit[:, 0].all()) == (iou, True)
