description: Minutes a run on one CPU core
imgsz: {min: 64, max: native, defect: 8, median: 32, large: 384}
aspect: auto
crop: {size: 96, large: 384}
hard_negatives: 0.2
epochs: 12
steps_per_epoch: {frames: 75, crops: 375, pixels: 147456, passes: 12}
batch: 16
nbs: 16
patience: 0
val_period: 6
best_by: map50
# The rate falls to nothing, so an earlier epoch leads only by the noise of a small validation set.
keep: last

# At equal time, Muon is a little ahead of AdamW, and freezing the first stage gains several points.
optimizer: Muon
lr0: 0.006
backbone_lr: 0.4
frozen_stages: 1
momentum: 0.9
warmup_epochs: 0.5
warmup_bias_lr: 0
ema_decay: 0.98
ema_tau: 200

# Small defects are learnt far sooner with this than with Ultralytics' 0.5.
cls: 2
cls_prior: 0.01
box_prior: 2

# A run that sees its data only a few times underfits, and gets the flips alone.
mosaic: 0
close_mosaic: 0
# Heavy augmentation costs several points unless a run ends on plain images.
close_augment: 0.2
scale: auto
translate: auto
fliplr: 0.5
flipud: 0.5
hsv_h: 0
hsv_s: 0
hsv_v: auto

# Few defects would wear the pretrained features away, and be learnt by heart. Where there are
# many, this much augmentation only hides what tells the classes apart.
few_defects:
  below: 1000
  settings:
    {lr0: 0.003, backbone_lr: 0.1, frozen_stages: 2, mosaic: auto, stretch: auto, contrast: auto}

iou: auto
