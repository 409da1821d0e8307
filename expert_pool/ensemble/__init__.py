"""From the experts' signals to one verdict.

`ensemble` runs the experts, and the `combiner` weighs their signals, with the weights that `fitting` found
for a `version`. `thresholds` and `selection` turn probabilities into labels, `predicting` writes them up,
and `quality` counts how right they were.
"""
