description: Every choice of the other spaces together, and a learned den
base: [yolo11n, yolo12n-turbo]
stages:
  each: [plain, sr:0.9, sr:1.1, sr:learn, star, star-caa]
cfc: [false, true]
sfc: [false, true]
head: [stock, lscd, lsdecd]
# Every ablation row of both papers lies in this space, and they would eat a search's budget.
published_rows: false
