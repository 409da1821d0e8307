"""Retraining from the window. `batch_learners` trains RIPPER and Rocchio, and `trainer` makes a version of them."""
