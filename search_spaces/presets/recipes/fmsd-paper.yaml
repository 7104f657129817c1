# The paper starts from COCO weights; fmsd trains from scratch.
description: The FMSD-YOLO12 paper's protocol, without its COCO weights
imgsz: 640
epochs: 300
batch: 16
patience: 50
best_by: map50_95

optimizer: SGD
lr0: 0.01
momentum: 0.937
weight_decay: 0.0005
warmup_epochs: 3

mosaic: 1.0
close_mosaic: 0
scale: 0.5
translate: 0.1
fliplr: 0.5
hsv_h: 0.015
hsv_s: 0.7
hsv_v: 0.4

iou: 0.7
