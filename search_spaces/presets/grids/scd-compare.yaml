description: SCD-YOLO against other detectors, with AP for each class
published: {paper: scd, tables: [2, 3]}
columns: [precision, recall, map50, params, gflops, fps, ap50]
baseline: YOLOv11n
rows:
  YOLOv8n: yolov8n
  YOLOv9t: yolov9t
  YOLOv10n: yolov10n
  YOLOv11n: yolo11n
  YOLOv12n: yolo12n
  SCD-YOLO: yolo11n+star-caa@all+lsdecd
  SGS-YOLO: null
  Faster R-CNN: faster-rcnn
  YOLO-SDS: null
  RT-DETR: rt-detr
remarks:
  - rows: [Faster R-CNN, RT-DETR]
    text: >-
      The paper gives no configuration. Both have a ResNet-18 with ImageNet weights here, so this
      Faster R-CNN is a quarter of the published size.
