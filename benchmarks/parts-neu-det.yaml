description: Each of the papers' parts, on the network that auto picks for NEU-DET
factors:
  SR: sr:0.9@all
  Star: star@all
  Star-CAA: star-caa@all
  CSFCN: cfc+sfc
  LSCD: lscd
  LSDECD: lsdecd
rows:
  the pick: mobilenetv4s+levels:p3-p4
  SR: mobilenetv4s+levels:p3-p4+sr:0.9@all
  Star: mobilenetv4s+levels:p3-p4+star@all
  Star-CAA: mobilenetv4s+levels:p3-p4+star-caa@all
  CSFCN: mobilenetv4s+levels:p3-p4+cfc+sfc
  LSCD: mobilenetv4s+levels:p3-p4+lscd
  LSDECD: mobilenetv4s+levels:p3-p4+lsdecd
columns: [map50, map50_95, params, fps]
