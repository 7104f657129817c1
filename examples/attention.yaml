# fmsd search --space examples/attention.yaml --plugin examples/eca.py
description: Channel attention after the backbone or the neck, with SR tied across two stages
base: yolo11n
stages:
  after-p5: [none, eca, eca:5]
  after-td3, after-bu4, after-bu5: [none, eca]
  p2, p3:
    sr: {from: 0.7, to: 1.3, step: 0.3}
