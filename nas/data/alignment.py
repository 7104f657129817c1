"""Whether one image was made from another by turning, flipping, scaling or cropping, and how."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from ...results.metrics.matching import Floats
from .images import Picture, Pixels
from .memo import remembered

WORKING_SIDE, MOST_SIDE = 256, 1536  # of the smaller image, and of the larger one
KEYPOINTS = 400  # for an image of the working size
LEAST_MATCHES, MATCH_RATIO = 7, 0.85
LEAST_OVERLAP = 0.08  # of the smaller image
ALIKE = 0.8  # the correlation of their detail, where they overlap
SAME_VIEW = 0.06  # No corner moves by more than this share of the image.


class Alignment(NamedTuple):
    matrix: Floats  # 2 × 3, from the first image's pixels to the second's

    def moved(self, points: Floats) -> Floats:
        return np.asarray(points @ self.matrix[:, :2].T + self.matrix[:, 2])

    def is_same_view(self, first: Picture, second: Picture) -> bool:
        unit = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
        corners = self.moved(unit * (first.width, first.height)) / (second.width, second.height)
        return bool(abs(corners - unit).max() < SAME_VIEW)


def align(first: Picture, second: Picture) -> Alignment | None:
    key = f"alignment {first.key} {second.key}" if first.key and second.key else ""
    matrix = remembered(key, lambda: _matrix(first, second))
    return Alignment(matrix.reshape(2, 3)) if len(matrix) else None


def _matrix(first: Picture, second: Picture) -> Any:
    images = [cv2.cvtColor(each.decode(), cv2.COLOR_RGB2GRAY) for each in (first, second)]
    sides = [max(each.shape) for each in images]
    zoom = min(WORKING_SIDE / min(sides), MOST_SIDE / max(sides))
    ours, theirs = (_resized(each, zoom) for each in images)
    their_features = _features(theirs)
    mirror = np.array([(-1, 0, ours.shape[1] - 1), (0, 1, 0), (0, 0, 1)])
    for view, flip in ((ours, np.eye(3)), (ours[:, ::-1], mirror)):
        found = _fitted(_features(view), their_features)
        if found is not None and _likeness(ours, theirs, found @ flip) >= ALIKE:
            return found @ flip / (1, 1, zoom)
    return []


def _resized(grey: Any, zoom: float) -> Any:
    size = [max(round(side * zoom), 1) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


def _features(grey: Pixels) -> Any:
    """Surfaces have little contrast, so the faintest keypoints count too."""
    count = KEYPOINTS * min(max(grey.size // WORKING_SIDE**2, 1), 16)
    sift = cv2.SIFT.create(count, contrastThreshold=0.004)
    return sift.detectAndCompute(np.ascontiguousarray(grey), None)


def _fitted(ours: Any, theirs: Any) -> Floats | None:
    if min(len(ours[0]), len(theirs[0])) < LEAST_MATCHES:
        return None
    nearest = cv2.BFMatcher().knnMatch(ours[1], theirs[1], k=2)
    matches = [best for best, second in nearest if best.distance < MATCH_RATIO * second.distance]
    # Many points that match one would be fitted by shrinking the image to nothing.
    pairs = {theirs[0][each.trainIdx].pt: ours[0][each.queryIdx].pt for each in matches}
    if len(pairs) < LEAST_MATCHES:
        return None
    matrix, inliers = cv2.estimateAffine2D(np.array([*pairs.values()]), np.array([*pairs]))
    return np.asarray(matrix) if matrix is not None and inliers.sum() >= LEAST_MATCHES else None


def _likeness(ours: Any, theirs: Any, matrix: Floats) -> float:
    """Without the flat corners that turning leaves, and squashed so that no one edge decides."""
    size = theirs.shape[::-1]
    moved = cv2.warpAffine(ours, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(np.ones_like(ours), matrix, size)
    for each in (moved, theirs):
        is_flat = cv2.morphologyEx(each, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8)) <= 2
        inside[is_flat & (each < 8)] = 0
    shared = cv2.erode(inside, np.ones((15, 15), np.uint8)) > 0
    least = LEAST_OVERLAP * min(theirs.size, ours.size * abs(np.linalg.det(matrix[:, :2])))
    if shared.sum() < max(least, 1000):
        return 0
    details = []
    for each in (moved.astype(np.float32), theirs.astype(np.float32)):
        detail = (cv2.GaussianBlur(each, (0, 0), 1.5) - cv2.GaussianBlur(each, (0, 0), 5))[shared]
        details.append(np.tanh(detail / (3 * np.median(abs(detail)) + 0.1)))
    norm = np.linalg.norm(details[0]) * np.linalg.norm(details[1])
    return float(details[0] @ details[1] / max(float(norm), 1e-6))
