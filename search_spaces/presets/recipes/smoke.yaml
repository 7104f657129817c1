description: Seconds a run, to try things out; the default for the synthetic data
imgsz: {min: 64, max: 256, defect: 8}
epochs: {min: 12, batches: 140}
batch: 16
nbs: 16
patience: 0
best_by: map50

optimizer: AdamW
lr0: 0.0015
momentum: 0.9
warmup_epochs: 1
warmup_bias_lr: 0
ema_decay: 0.98
ema_tau: 200
cls: 2
cls_prior: 0.01
box_prior: 2

# Flips alone: a run this short underfits, and anything heavier costs accuracy.
mosaic: 0
scale: 0
translate: 0
fliplr: 0.5
flipud: 0.5
hsv_h: 0
hsv_s: 0
hsv_v: 0
