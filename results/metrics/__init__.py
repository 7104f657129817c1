"""Detections matched to the truth, and the scores that follow from that."""
