"""What a model remembers of its documents and labels, and what each new record does to that."""
