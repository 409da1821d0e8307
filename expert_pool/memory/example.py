"""A labelled document as it is stored."""

from msgspec import Struct

PARTLY_LABELED = -1  # The horizon of a document that only ever had single labels added or removed.


class Example(Struct, array_like=True, gc=False):
    """Labels are numbers, so that renaming one rewrites nothing.

    A label that is not listed does not apply, unless it was declared new after the `horizon`: then
    nobody has said. `~label` is listed for one that was removed although nobody had said.
    """

    sequence: int  # The model's revision when this was learned.
    horizon: int
    labels: tuple[int, ...]
    id: str | None
    source: str
    version: str | None
    labeled_at: float
    content_hash: bytes
    title: str = ""
    text: str = ""
    fields: dict[str, str] | None = None

    @property
    def positives(self) -> tuple[int, ...]:
        """The labels that apply. They are sorted, so any that do not come first."""
        labels = self.labels
        return labels if not labels or labels[0] >= 0 else tuple(label for label in labels if label >= 0)
