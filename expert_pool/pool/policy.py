"""The numbers that make one kernel either the paper's Figure 3 or the sparse default."""

import math
from typing import NamedTuple

from expert_pool.settings import ModelSettings

LINEAR_START = -1.0  # The linear score of a document with no weights.


class Policy(NamedTuple):
    """All floats, so that numba compiles one version and passes it quickly."""

    beta: float
    bound_bytes: float
    margin: float = 1.0  # A label is updated unless its log-odds were right by this much,
    linear_margin: float = 0.3  # and its linear score by this much.
    prior_yes: float = 1.0  # The weights of one expert that is always awake and never learns.
    prior_no: float = 4.0
    # A phrase in far more documents than a label says little about it, and would get a cell for every label.
    # These are the most times commoner that it may be and still wake, in a positive and in a negative.
    commoner_in_positive: float = 4.0
    commoner_in_negative: float = 1.0
    # Most pairs are never seen again, so a phrase that is not a term waits until it has been seen this often.
    waking_level: float = 1.0
    voting_level: float = 0.0  # A phrase votes on other documents once it has been in this many.


def policy_for(settings: ModelSettings) -> Policy:
    bound = math.inf if settings.pool_megabytes is None else settings.pool_megabytes * 2.0**20
    policy = Policy(float(settings.beta), bound)
    if settings.preset != "paper":
        return policy
    return policy._replace(
        margin=math.inf,
        prior_yes=1e-9,
        prior_no=1e-8,
        commoner_in_positive=math.inf,
        commoner_in_negative=math.inf,
        waking_level=0.0,
        voting_level=2.0,  # Footnote 15.
    )
