"""The labelled documents that a model keeps, their labels, and what each new record does to them."""
