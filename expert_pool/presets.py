"""The two ways to learn: the default, and the paper's. All that differs between them is here."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple


class Recipe(NamedTuple):
    """Which phrases are taken from a text."""

    phrase_words: int = 2
    word_reach: int = 128  # Words of a field past this many are not experts,
    phrase_reach: int = 32  # nor are longer phrases past this many.
    term_reach: int = 16  # Pairs that start within this many words are terms too.
    title_experts: bool = True  # Whether a title's phrases are experts of their own, or part of the text.


class Policy(NamedTuple):
    """How sleeping experts learn. All floats, so that numba compiles one version and passes it quickly."""

    beta: float = 0.3
    bound_bytes: float = math.inf
    margin: float = 1.0  # A label is updated unless its log-odds were right by this much,
    linear_margin: float = 0.3  # and its linear score by this much.
    focus: float = 1.0  # At 1 a surer mistake is punished harder. At 0 all are punished alike.
    prior_yes: float = 1.0  # The weights of one expert that is always awake and never learns.
    prior_no: float = 4.0
    # A phrase in far more documents than a label says little about it, and would get a cell for every label.
    # These are the most times commoner that it may be and still get one, in a positive and in a negative.
    commoner_in_positive: float = 4.0
    commoner_in_negative: float = 1.0
    waking_level: float = 1.0  # Most pairs never recur, so one that is no term waits for this many sightings.
    voting_level: float = 0.0  # A phrase votes on other documents once it has been in this many.


class Preset(NamedTuple):
    recipe: Recipe = Recipe()
    policy: Policy = Policy()
    settings: Mapping[str, Any] = {}  # Where the defaults of ModelSettings differ.
    letters_only: bool = False
    drops_stop_words: bool = False
    replays: bool = True
    doubts_labels: bool = (
        True  # Whether labels may be disputed or mended, and certainty needs counted evidence.
    )
    prototype_power: float = 0.6  # Below 1, a few common words no longer make up most of a prototype.
    leaves_one_out: bool = True  # When Rocchio's thresholds are chosen.
    least_prototype_weight: float = 0.05  # Smaller ones are most of the cost of scoring.


PRESETS = {
    "default": Preset(),
    "paper": Preset(
        Recipe(word_reach=1 << 30, phrase_reach=1 << 30, term_reach=0, title_experts=False),
        Policy(
            margin=math.inf,
            focus=0.0,
            prior_yes=1e-9,
            prior_no=1e-8,
            commoner_in_positive=math.inf,
            commoner_in_negative=math.inf,
            waking_level=0.0,
            voting_level=2.0,  # Footnote 15.
        ),
        settings={"pool_megabytes": None, "rocchio_gamma": 4.0},
        letters_only=True,
        drops_stop_words=True,
        replays=False,
        doubts_labels=False,
        prototype_power=1.0,
        leaves_one_out=False,
        least_prototype_weight=0.0,
    ),
}
