description: SR's den in the three C3k2 stages of YOLO12
base: yolo12n-turbo
stages:
  p2: [sr:0.9, sr:1.0, sr:1.1]
  p3: [sr:0.9, sr:1.0, sr:1.1]
  bu5: [sr:0.9, sr:1.0, sr:1.1]
