"""Detectors of other families than YOLO's. Each is a head with a loss of its own."""
