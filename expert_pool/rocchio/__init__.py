"""Linear prototypes over tf-idf `vectors`: the paper's (`plain`, section 2.3) and `refined` ones.

Both take the truth as `[document, label]`: 1 where a label applies, -1 where it does not, and 0 for
a document to leave out. They return dense `[term, label]` weights, so callers pass a few labels at a time.
"""
