"""From an image to its boxes: the one path that training, timing and deployment all take."""
