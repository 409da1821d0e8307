"""What a worker runs: the learner, the trainer, the classifier, and the live model that they share."""
