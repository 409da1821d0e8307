"""How labels and instructions reach the labelled topic."""
