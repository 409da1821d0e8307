"""How good a model is: an `experiment` on documents gives `results`, which a `report` draws."""
