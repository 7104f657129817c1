description: Plain, SR, Star or Star-CAA in each stage
base: [yolo11n, yolo12n-turbo]
stages:
  each: [plain, sr:0.9, star, star-caa]
