"""What a model says about a document."""

from typing import Any

from msgspec import Struct


class Evidence(Struct):
    """Some of a document's own words, or a rule, and its share in a learner's score."""

    text: str
    weight: float


class Explanation(Struct, omit_defaults=True):
    """Why one label got its score."""

    log_odds: dict[str, float]  # Each part of the verdict. They add up to its log-odds.
    phrases_for: list[Evidence]
    phrases_against: list[Evidence]
    rules: list[Evidence]
    prototype_terms: list[Evidence]
    implied_by: str | None = None  # The narrower label that it has its score from, and this explanation.
    related_words: list[Evidence] = []  # Near the label in meaning, whether or not an example had them.


class Prediction(Struct, omit_defaults=True):
    id: str | None
    labels: list[str]
    scores: dict[str, float]  # Highest first.
    model_version: int  # Zero until rules and prototypes have been trained.
    source: str = ""
    unsure: bool = False
    warming_up: str | None = None  # What the model still lacks.
    explanation: dict[str, Explanation] | None = None
    meta: Any = None
    version: int | str | None = None  # The document's.
    codes: dict[str, str] | None = None  # Of those of `labels` that a taxonomy gave one.
