description: The shared head and the NWD loss, on our detector
factors:
  LSCD: lscd
  NWD: box_loss=nwd
rows:
  Baseline: mine.yaml
  Shared head: mine.yaml+lscd
  New loss: mine.yaml+box_loss=nwd
  Ours: mine.yaml+lscd+box_loss=nwd
columns: [map50_95, params, gflops]
