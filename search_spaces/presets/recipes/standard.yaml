description: A full training on a GPU
imgsz: {min: 320, max: 1024, defect: 16}
epochs: {min: 100, batches: 5000}
batch: 16
nbs: 16
patience: 0
best_by: map50_95

optimizer: AdamW
lr0: 0.001
momentum: 0.9
warmup_epochs: 3
warmup_bias_lr: 0

mosaic: 1.0
close_mosaic: 10
scale: 0.5
translate: 0.1
fliplr: 0.5
hsv_h: 0.015
hsv_s: 0.7
hsv_v: 0.4
