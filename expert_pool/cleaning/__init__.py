"""What a retrain mends first: `labels` that are wrong or missing, and `fields` that give the label away."""
