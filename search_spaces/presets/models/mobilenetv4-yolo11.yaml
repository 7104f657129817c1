# YOLO11n, with MobileNetV4's small convolutional model in the place of its backbone's stages.
backbone:
  - [-1, 1, Timm, [mobilenetv4s, 2]]  # 0, P2
  - [-1, 1, Timm, [mobilenetv4s, 3]]  # 1, P3
  - [-1, 1, Timm, [mobilenetv4s, 4]]  # 2, P4
  - [-1, 1, Timm, [mobilenetv4s, 5]]  # 3, P5
  - [-1, 1, SPPF, [256, 5]]
  - [-1, 1, C2PSA, [256]]  # 5

head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, C3k2, [128, False]]  # 8
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 1], 1, Concat, [1]]
  - [-1, 1, C3k2, [64, False]]  # 11
  - [-1, 1, Conv, [64, 3, 2]]
  - [[-1, 8], 1, Concat, [1]]
  - [-1, 1, C3k2, [128, False]]  # 14
  - [-1, 1, Conv, [128, 3, 2]]
  - [[-1, 5], 1, Concat, [1]]
  - [-1, 1, C3k2, [256, True]]  # 17
  - [[11, 14, 17], 1, Detect, [nc]]
