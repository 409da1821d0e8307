"""Meaning: each document as a vector, so that a label is recognised in words that no example had.

The vectors come from a pretrained `table` or a sentence `encoder`, and from the unlabelled `stream`. A
`space` joins them, `fitting` gives each label a direction in it, and the `expert` scores documents.
"""
