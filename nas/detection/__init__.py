"""From images to boxes in torch, for scoring: in batches, and down to the least confidence."""
