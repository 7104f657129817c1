"""A finished run at work: exported, run on new images, and looked into."""
