"""What the listeners call: the live model, and the way in for labels."""

from collections.abc import Sequence

from msgspec import Struct

from expert_pool.predictions import Prediction
from expert_pool.records import Document, Outcome, Record
from expert_pool.settings import Learner


class Submitted(Struct, frozen=True):
    visible: bool  # Whether the live model has learned the records, which are durable either way.
    outcomes: list[Outcome]  # One for each record if visible, and otherwise empty.
