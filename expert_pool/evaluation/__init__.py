"""How good a model is: `metrics` on matrices of scores, `experiment` on documents, and a `report`."""
