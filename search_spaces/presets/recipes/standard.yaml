description: A full training on a GPU
imgsz: {min: 320, max: native, defect: 16, median: 48, large: 640}
aspect: auto
crop: {size: 384, large: 768}
hard_negatives: 0.2
epochs: {min: 100, batches: 5000}
batch: 16
nbs: 16
patience: 0
val_period: 5
best_by: map50_95

optimizer: AdamW
lr0: 0.001
backbone_lr: 0.4
momentum: 0.9
warmup_epochs: 3
warmup_bias_lr: 0
box_prior: 2

mosaic: 1.0
close_mosaic: 10
scale: 0.5
translate: 0.1
fliplr: 0.5
hsv_h: 0.015
hsv_s: 0.7
hsv_v: 0.4

iou: auto
