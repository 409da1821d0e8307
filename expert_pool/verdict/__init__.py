"""From the learners' totals to one verdict.

`signals` lists what the combiner sees, and `combiner` weighs it. `judge` runs both for a model, with
its `precedents`. `thresholds` and `selection` turn probabilities into labels, `explanations` says
why, and `review` checks each verdict against the label that arrives later.
"""
