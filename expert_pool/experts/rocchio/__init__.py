"""Linear prototypes over tf-idf `vectors`: the paper's (`plain`, section 2.3) and `refined` ones.

Both return dense `[term, label]` weights, so `expert` fits a few labels at a time, and keeps the large
weights for `scoring`.
"""
