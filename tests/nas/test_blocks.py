"""Each block against its definition, written out a second way."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from ultralytics.nn.modules import Bottleneck

from fmsd.nas.blocks.csfcn import CFC, SFC, resample
from fmsd.nas.blocks.deconv import DEConv
from fmsd.nas.blocks.shared_head import LSCD, LSDECD
from fmsd.nas.blocks.sr import reweight
from fmsd.nas.blocks.star import ContextAnchorAttention, Star, StarCAA


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def scrambled(module):
    """As if trained: no weight is left at zero, and no BatchNorm is the identity."""
    for parameter in module.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.running_mean.normal_(0, 0.1)
            norm.running_var.uniform_(0.5, 1.5)
    return module.eval()


def cb(unit, x, groups=1):
    return unit.bn(conv(unit.conv, x, groups))


def cbs(unit, x):
    return F.silu(cb(unit, x))


def conv(layer, x, groups=1):
    return F.conv2d(x, layer.weight, layer.bias, padding="same", groups=groups)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def test_sr_scales_edge_taps_by_den_and_corners_by_its_square():
    reweight([block := Bottleneck(8, 8)], "0.5")
    block, x = scrambled(block), torch.randn(2, 8, 6, 5)
    mask = torch.tensor([[0.25, 0.5, 0.25], [0.5, 1, 0.5], [0.25, 0.5, 0.25]])
    y = x
    for unit in (block.cv1, block.cv2):
        y = F.silu(unit.bn(F.conv2d(y, unit.conv.weight * mask, padding=1)))
    assert_close(block(x), x + y)
    assert len(list(block.parameters())) == len(list(Bottleneck(8, 8).parameters()))


def test_a_learned_den_is_one_scalar_for_the_stage():
    reweight(stage := nn.Sequential(Bottleneck(8, 8), Bottleneck(8, 8)), "learn")
    (den,) = [parameter for parameter in stage.parameters() if parameter.ndim == 0]
    stage(torch.randn(2, 8, 6, 6)).square().sum().backward()
    assert den.item() == pytest.approx(0.9)
    assert den.grad != 0


@pytest.mark.parametrize("kind", [Star, StarCAA])
def test_star(kind):
    block, x = scrambled(kind(4)), 20 * torch.randn(2, 4, 12, 9)
    e = cb(block.gather, x, groups=4)
    assert conv(block.gate, e).max() > 6
    s = conv(block.gate, e).clamp(0, 6) * conv(block.value, e)
    if kind is StarCAA:
        _, first, row, column, last = block.attention.gate
        assert (row.weight.shape, column.weight.shape) == ((12, 1, 1, 11), (12, 1, 11, 1))
        g = cbs(first, F.avg_pool2d(s, 7, stride=1, padding=3))
        s = s * cbs(last, conv(column, conv(row, g, 12), 12)).sigmoid()
    assert_close(block(x), x + conv(block.spread, cb(block.narrow, s), groups=4))


def test_cfc():
    block, p5 = scrambled(CFC(256)), torch.randn(2, 256, 7, 9)
    x = cbs(block.reduce, p5)
    tokens = torch.cat([F.adaptive_avg_pool2d(x, n).flatten(2) for n in (6, 3, 2, 1)], 2)[..., None]
    assert tokens.shape[2] == 50
    keys, values = conv(block.key, tokens)[..., 0], conv(block.value, tokens)[..., 0]
    weights = torch.einsum("bchw,bct->bhwt", conv(block.query, x), keys).softmax(-1)
    g = torch.einsum("bhwt,bct->bchw", weights, values)
    m = conv(block.refine[1], cbs(block.refine[0], g)).tanh()
    assert_close(block(p5), x + g * (1 + m))


@pytest.mark.parametrize(
    ("block", "params"), [(CFC(256), 340_448), (SFC(64, 128), 124_928), (SFC(64, 256), 198_656)]
)
def test_calibration_sizes_before_folding(block, params):
    assert sum(parameter.numel() for parameter in block.parameters()) == params


def sfc_maps(block, p3, deep):
    resized = F.interpolate(cbs(block.deep, deep), (8, 12), mode="bilinear", align_corners=True)
    return cbs(block.shallow, p3), resized


def test_sfc_starts_as_a_sum():
    block, maps = SFC(8, 16).eval(), [torch.randn(2, 8, 8, 12), torch.randn(2, 16, 2, 3)]
    assert_close(block(maps), sum(sfc_maps(block, *maps)))


def read_between_pixels(image, x, y):
    """Bilinear interpolation by its formula, with zeros outside."""
    across = (1 - (x[..., None] - torch.arange(image.shape[2])).abs()).clamp(min=0)
    down = (1 - (y[..., None] - torch.arange(image.shape[1])).abs()).clamp(min=0)
    return torch.einsum("cij,hwi,hwj->chw", image, down, across)


def test_sfc():
    block, maps = scrambled(SFC(8, 16)), [9 * torch.randn(1, 8, 8, 12), torch.randn(1, 16, 2, 3)]
    both = sfc_maps(block, *maps)
    (predicted,) = conv(block.align[1], cbs(block.align[0], torch.cat(both, 1)))
    assert predicted[:8].abs().max() > 1
    rows, columns = torch.meshgrid(torch.arange(8), torch.arange(12), indexing="ij")
    expected = 0
    for which, (features,) in enumerate(both):
        offsets = predicted[4 * which : 4 * which + 4].view(2, 2, 8, 12)
        halves = zip(features.chunk(2), offsets, strict=True)
        moved = [read_between_pixels(half, columns + dx, rows + dy) for half, (dx, dy) in halves]
        expected += torch.cat(moved) * (1 + predicted[8 + which].tanh())
    assert_close(block(maps)[0], expected)


def test_resampling_a_large_map_in_half_precision_moves_nothing():
    features = torch.randn(1, 2, 4, 160).half()
    moved = resample(features, torch.zeros(1, 4, 4, 160).half())
    torch.testing.assert_close(moved, features, rtol=0, atol=2e-3)


def test_deconv_is_five_separate_convolutions():
    block, x = DEConv(4), torch.randn(2, 4, 6, 7)
    central = block.central.weight.clone()
    central[..., 1, 1] -= block.central.weight.sum((2, 3))
    ring = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
    angular, horizontal, vertical = torch.zeros(3, 4, 4, 3, 3).unbind()
    with torch.no_grad():
        for (i, j), (k, m) in zip(ring, ring[1:] + ring[:1], strict=True):
            angular[..., k, m] = block.angular.weight[..., k, m] - block.angular.weight[..., i, j]
        horizontal[..., 0], horizontal[..., 2] = block.horizontal.weight, -block.horizontal.weight
        vertical[..., 0, :], vertical[..., 2, :] = block.vertical.weight, -block.vertical.weight
    expected = (
        block.standard(F.pad(x, (1, 1, 1, 1)))
        + F.conv2d(x, central, block.central.bias, padding=1)
        + F.conv2d(x, angular, block.angular.bias, padding=1)
        + F.conv2d(x, horizontal, block.horizontal.bias, padding=1)
        + F.conv2d(x, vertical, block.vertical.bias, padding=1)
    )
    assert_close(block(x), expected)
    assert_close(block.fold()(x), expected)
    assert sum(parameter.numel() for parameter in block.parameters()) == 33 * 4**2 + 5 * 4


@pytest.mark.parametrize("kind", [LSCD, LSDECD])
def test_shared_heads(kind):
    head = scrambled(kind(3, (8, 16, 32))).train()
    levels = [torch.randn(2, channels, side, side) for channels, side in ((8, 4), (16, 2), (32, 1))]
    boxes, scores = [], []
    for x, stem, scale in zip(levels, head.stems, head.scales, strict=True):
        for layer, norm, _ in (stem, *head.shared):
            x = F.silu(F.group_norm(layer(x), 16, norm.weight, norm.bias))
        boxes.append(scale * conv(head.box, x).flatten(2))
        scores.append(conv(head.score, x).flatten(2))
    output = head(levels)
    assert_close(output["boxes"], torch.cat(boxes, 2))
    assert_close(output["scores"], torch.cat(scores, 2))

    head.stride = torch.tensor([8.0, 16, 32])
    head.bias_init()
    assert_close(head.score.bias, torch.full((3,), math.log(5 / 3 / 40**2)))


def test_caa_pads_before_it_pools():
    """With its own padding, the pool's gradient is wrong on CUDA in the channels-last layout."""
    gate, x = ContextAnchorAttention(4).gate, torch.rand(2, 4, 9, 9)
    assert [m.padding for m in gate.modules() if isinstance(m, torch.nn.AvgPool2d)] == [0]
    torch.testing.assert_close(gate[0](x), torch.nn.functional.avg_pool2d(x, 7, 1, 3))
