# Faster R-CNN with a feature pyramid on P2 to P5.
backbone:
  - [-1, 1, Timm, [resnet18, 2]]  # 0, P2
  - [-1, 1, Timm, [resnet18, 3]]  # 1, P3
  - [-1, 1, Timm, [resnet18, 4]]  # 2, P4
  - [-1, 1, Timm, [resnet18, 5]]  # 3, P5

head:
  - [[0, 1, 2, 3], 1, FasterRCNNHead, [nc, 256]]
