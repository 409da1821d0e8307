"""Text classification that learns from each label as it arrives."""

from typing import TYPE_CHECKING, Any

from expert_pool.predictions import Prediction
from expert_pool.records import (
    DeclareLabel,
    DefineLabel,
    Document,
    Forget,
    MergeLabel,
    Outcome,
    Rebuild,
    RenameLabel,
    RetireLabel,
    Undo,
)
from expert_pool.settings import Decision, ModelSettings

if TYPE_CHECKING:
    from expert_pool.classifier import Classifier

__all__ = [
    "Classifier",
    "Decision",
    "DeclareLabel",
    "DefineLabel",
    "Document",
    "Forget",
    "MergeLabel",
    "ModelSettings",
    "Outcome",
    "Prediction",
    "Rebuild",
    "RenameLabel",
    "RetireLabel",
    "Undo",
]


def __getattr__(name: str) -> Any:
    # Loading numba takes longer than most commands do, so it waits until a model is wanted.
    if name == "Classifier":
        from expert_pool.classifier import Classifier

        return Classifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
