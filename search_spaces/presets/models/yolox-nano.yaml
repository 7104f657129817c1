# YOLOX-Nano (Ge et al., 2021): CSPDarknet and a PAFPN, with depthwise separable convolutions.
depth_multiple: 0.33
width_multiple: 0.25

backbone:
  - [-1, 1, Focus, [64, 3]]
  - [-1, 1, SeparableConv, [128, 3, 2]]
  - [-1, 3, SeparableC3, [128]]
  - [-1, 1, SeparableConv, [256, 3, 2]]
  - [-1, 9, SeparableC3, [256]]  # 4, P3
  - [-1, 1, SeparableConv, [512, 3, 2]]
  - [-1, 9, SeparableC3, [512]]  # 6, P4
  - [-1, 1, SeparableConv, [1024, 3, 2]]
  - [-1, 1, SPP, [1024, [5, 9, 13]]]
  - [-1, 3, SeparableC3, [1024, False]]

head:
  - [-1, 1, Conv, [512, 1]]  # 10
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 3, SeparableC3, [512, False]]
  - [-1, 1, Conv, [256, 1]]  # 14
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 4], 1, Concat, [1]]
  - [-1, 3, SeparableC3, [256, False]]  # 17
  - [-1, 1, SeparableConv, [256, 3, 2]]
  - [[-1, 14], 1, Concat, [1]]
  - [-1, 3, SeparableC3, [512, False]]  # 20
  - [-1, 1, SeparableConv, [512, 3, 2]]
  - [[-1, 10], 1, Concat, [1]]
  - [-1, 3, SeparableC3, [1024, False]]  # 23
  - [[17, 20, 23], 1, YOLOXHead, [nc, 64]]
