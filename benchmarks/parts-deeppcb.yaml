description: Each of the papers' parts, on the network that auto picks for DeepPCB
factors:
  SR: sr:0.9@all
  Star: star@all
  Star-CAA: star-caa@all
  CSFCN: cfc+sfc
  LSCD: lscd
  LSDECD: lsdecd
rows:
  the pick: yolov8n+levels:p3-p4
  SR: yolov8n+levels:p3-p4+sr:0.9@all
  Star: yolov8n+levels:p3-p4+star@all
  Star-CAA: yolov8n+levels:p3-p4+star-caa@all
  CSFCN: yolov8n+levels:p3-p4+cfc+sfc
  LSCD: yolov8n+levels:p3-p4+lscd
  LSDECD: yolov8n+levels:p3-p4+lsdecd
columns: [map50, map50_95, params, fps]
