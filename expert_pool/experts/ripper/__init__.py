"""RIPPER, the rule learner of section 2.1 of Cohen and Singer (1999).

`learner` is the paper's Figure 2. It calls the compiled loops in `growing`, `pruning` and
`description_length`, which work on the `bitsets` and postings of an `index`. `rules` is the
readable form of what was learned, and loads without numba. `expert` puts the rules to work.
"""
