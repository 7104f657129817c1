"""Which candidates to train. This is the only code that knows Optuna."""
