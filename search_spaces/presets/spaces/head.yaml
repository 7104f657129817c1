description: The stock head, LSCD or LSDECD
base: [yolo11n, yolo12n-turbo]
head: [stock, lscd, lsdecd]
