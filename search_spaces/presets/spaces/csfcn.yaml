description: CFC and SFC, each on or off
base: [yolo11n, yolo12n-turbo]
cfc: [false, true]
sfc: [false, true]
