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
  Faster R-CNN: null
  YOLO-SDS: null
  RT-DETR: null
