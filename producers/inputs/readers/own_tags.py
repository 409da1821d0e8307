"""Recognises tags that we predicted and that a newsroom wrote back into its feed."""

_OUR_NAME = "expert-pool"  # In a subject's `creator` or a category's scheme, it marks a tag as our own.


def is_ours(creator: object) -> bool:
    """Learning from our own tags would only make the model surer of its mistakes."""
    return isinstance(creator, str) and _OUR_NAME in creator.lower().replace("_", "-").replace(" ", "-")
