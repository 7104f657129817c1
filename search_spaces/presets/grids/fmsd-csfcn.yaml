description: The two halves of CSFCN
published: {paper: fmsd, tables: [4]}
columns: [precision, recall, f1, map50, map75, gflops, params]
base: yolo12n-turbo
factors:
  CFC: cfc
  SFC: sfc
