description: Schedules of SR's den over the stages p2, p3 and bu5
published: {paper: fmsd, tables: [6]}
columns: [precision, recall, f1, map50, map75, gflops, params]
factors:
  den1 0.9: sr:0.9@p2
  den1 1.1: sr:1.1@p2
  den2 0.9: sr:0.9@p3
  den2 1.1: sr:1.1@p3
  den3 0.9: sr:0.9@bu5
  den3 1.1: sr:1.1@bu5
rows:
  standard conv: yolo12n-turbo
  den (0.9, 0.9, 0.9): yolo12n-turbo+sr:0.9@p2,p3,bu5
  den (1.0, 1.0, 1.0): yolo12n-turbo
  den (1.1, 1.1, 1.1): yolo12n-turbo+sr:1.1@p2,p3,bu5
  den (0.9, 0.9, 1.0): yolo12n-turbo+sr:0.9@p2,p3
  den (0.9, 0.9, 1.1): yolo12n-turbo+sr:0.9@p2,p3+sr:1.1@bu5
  den (0.9, 1.0, 1.0): yolo12n-turbo+sr:0.9@p2
  den (0.9, 1.0, 1.1): yolo12n-turbo+sr:0.9@p2+sr:1.1@bu5
  den (0.9, 1.1, 1.1): yolo12n-turbo+sr:0.9@p2+sr:1.1@p3,bu5
  den (1.0, 1.0, 1.1): yolo12n-turbo+sr:1.1@bu5
  den (1.0, 1.1, 1.1): yolo12n-turbo+sr:1.1@p3,bu5
remarks:
  - rows: [standard conv, "den (1.0, 1.0, 1.0)"]
    text: >-
      A den of 1.0 is the standard convolution, so these rows are one network, trained and counted
      once. The paper trained it twice, and its two mAP75 figures differ by 1.4 points.
