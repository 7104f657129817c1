description: SCD-YOLO's blocks and heads
published: {paper: scd, tables: [4]}
columns: [map50, params, gflops]
factors:
  Star: star@all
  Star-CAA: star-caa@all
  LSCD: lscd
  LSDECD: lsdecd
rows:
  baseline: yolo11n
  Star: yolo11n+star@all
  Star-CAA: yolo11n+star-caa@all
  LSCD: yolo11n+lscd
  LSDECD: yolo11n+lsdecd
  Star + LSCD: yolo11n+star@all+lscd
  Star-CAA + LSDECD: yolo11n+star-caa@all+lsdecd
remarks:
  - rows: [LSCD, Star + LSCD]
    text: >-
      No build matches the published 1.7M and 1.4M, which fit a smaller backbone. LSCD is LSDECD
      without the difference branches, so the two deploy to the same size.
