"""Try it: fmsd train yolo11n+box_loss=giou --plugin examples/box_loss.py"""

from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from fmsd.nas.api import box_loss


@box_loss("giou")
def giou(predicted: Tensor, truth: Tensor) -> Tensor:
    """Generalised IoU."""
    return generalized_box_iou_loss(predicted, truth)
