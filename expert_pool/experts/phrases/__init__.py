"""The pool of sleeping experts: a yes and a no weight for each phrase and label that ever met.

`learning`, `voting` and `update` are the paper's Figure 3, under a preset's policy. They work on the arrays
of `table`, which `eviction` bounds and `packing` stores. `pool` owns the arrays, and `expert` the labels.
"""

PAGES = 1024  # A pool is stored and thinned in this many parts, by the top bits of each phrase's key.
