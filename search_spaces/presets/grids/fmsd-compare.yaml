description: FMSD-YOLO12 against other detectors
published: {paper: fmsd, tables: [7, 8]}
columns: [precision, recall, f1, map50, map75, map50_95, params, fps]
baseline: YOLOv12n
rows:
  RT-DETR: rt-detr
  MobileNetV4-YOLO11: mobilenetv4-yolo11
  YOLOX-Nano: yolox-nano
  YOLOv5n: yolov5n
  YOLOv6n: yolov6n
  YOLOv8n: yolov8n
  YOLOv9t: yolov9t
  YOLOv10n: yolov10n
  YOLOv11n: yolo11n
  YOLOv12n: yolo12n-turbo
  FMSD-YOLO12: yolo12n-turbo+sr:0.9@p2,p3,bu5+cfc+sfc+lsdecd
remarks:
  - rows: [YOLOv5n, YOLOv8n, YOLOv9t]
    text: >-
      The published size is about 0.3M below that of Ultralytics' model, which fits a depthwise
      class head. No build matches it.
  - rows: YOLOv10n
    text: The published 2.7M fits counting both of its heads; fmsd counts the one that is deployed.
  - rows: [RT-DETR, MobileNetV4-YOLO11, YOLOX-Nano]
    text: >-
      The paper gives no configuration. These are RT-DETR on a ResNet-18, YOLO11n on MobileNetV4's
      small model, and YOLOX-Nano as its authors give it. The first two start from ImageNet weights.
