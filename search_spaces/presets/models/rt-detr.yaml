# RT-DETR-R18 (Zhao et al., 2024): fusion blocks of half the width, and three decoder layers.
backbone:
  - [-1, 1, Timm, [resnet18, 2]]  # 0, P2
  - [-1, 1, Timm, [resnet18, 3]]  # 1, P3
  - [-1, 1, Timm, [resnet18, 4]]  # 2, P4
  - [-1, 1, Timm, [resnet18, 5]]  # 3, P5

head:
  - [-1, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [-1, 1, AIFI, [1024, 8]]
  - [-1, 1, Conv, [256, 1]]  # 6
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [2, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [[-2, -1], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]]
  - [-1, 1, Conv, [256, 1]]  # 11
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [1, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [[-2, -1], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]]  # 15
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 11], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]]  # 18
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]]  # 21
  - [[15, 18, 21], 1, RTDETRDecoder, [nc, 256, 300, 4, 8, 3]]
