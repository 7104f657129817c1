description: FMSD-YOLO12's three modules, in every combination
published: {paper: fmsd, tables: [3]}
columns: [precision, recall, f1, map50, map75, gflops, params]
factors:
  SR-C3k2: sr:0.9@p2,p3,bu5
  CSFCN: cfc+sfc
  LSDECD: lsdecd
rows:
  baseline: yolo12n-turbo
  SR-C3k2: yolo12n-turbo+sr:0.9@p2,p3,bu5
  CSFCN: yolo12n-turbo+cfc+sfc
  LSDECD: yolo12n-turbo+lsdecd
  SR-C3k2 + CSFCN: yolo12n-turbo+sr:0.9@p2,p3,bu5+cfc+sfc
  SR-C3k2 + LSDECD: yolo12n-turbo+sr:0.9@p2,p3,bu5+lsdecd
  CSFCN + LSDECD: yolo12n-turbo+cfc+sfc+lsdecd
  SR-C3k2 + CSFCN + LSDECD: fmsd-yolo12
remarks:
  - rows: SR-C3k2
    text: >-
      SR folds away, so it costs exactly what the baseline does. The paper's drop from 5.8 to 5.5
      GFLOPs comes from a counter that skipped the custom convolution.
