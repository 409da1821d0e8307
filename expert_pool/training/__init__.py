"""Retraining from the window: `trainer` makes a version of what the `batch_learners` find."""
