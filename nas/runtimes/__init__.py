"""Where a fused network can run: in torch, or in ONNX Runtime."""
