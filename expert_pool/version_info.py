"""What is known about a published version, readable without loading it."""

from msgspec import Struct


class Comparison(Struct, frozen=True):
    """Micro-F1 beside the version that was live, on documents that neither was trained on."""

    documents: int
    f1: float
    live_f1: float
    clearly_worse: bool


class VersionInfo(Struct, frozen=True, kw_only=True):
    number: int = 0
    trained_at: float
    seconds: float
    documents: int
    revision: int
    labels: int
    rules: int
    heldout_f1: float | None = None  # None where there were too few documents to hold any out.
    comparison: Comparison | None = None
    ignored_fields: list[str] = []  # They give the label away in the examples, and so are not read.
    set_aside: int = 0  # Labels that the other examples contradict.
    tagged_share: float = 1.0  # Of the labels that apply, those that the examples seem to have.
    background: int = 0  # The unlabelled documents that its vectors were learned from,
    background_at: float = 0.0  # and when.
    label_edits: int = 0  # How many times the model's labels had changed.
