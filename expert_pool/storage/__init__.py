"""Where a model is kept, and how it is written and followed."""
