description: The SCD-YOLO paper's protocol
imgsz: 640
epochs: 300
batch: 32
patience: 0
best_by: map50

optimizer: SGD
lr0: 0.01
momentum: 0.937
weight_decay: 0.0005

mosaic: 1.0
scale: 0.5
translate: 0.1
fliplr: 0.5
hsv_h: 0.015
hsv_s: 0.7
hsv_v: 0.4
