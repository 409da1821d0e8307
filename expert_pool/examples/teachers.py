"""Who taught the stored examples, and taking a teacher's labels back."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from expert_pool.examples.example import Example, Labeling
from expert_pool.records import Undo, is_in_period

_MOST_REPLACED = 4


class Teacher(Struct):
    name: str
    labels: int = 0  # The stored documents that they were the last to label.
    disputed: int = 0
    last_at: float = 0.0


def teachers_of(examples: Iterable[Example]) -> list[Teacher]:
    """The busiest first."""
    found: dict[str, Teacher] = {}
    for example in examples:
        teacher = found.setdefault(example.taught_by, Teacher(example.taught_by))
        teacher.labels += 1
        teacher.disputed += bool(example.disputed)
        teacher.last_at = max(teacher.last_at, example.labeled_at)
    return sorted(found.values(), key=lambda teacher: (-teacher.labels, teacher.name))


def labelings_of(example: Example) -> tuple[Labeling, ...]:
    """The first that it had, and the latest few, ending with the present one."""
    own = Labeling(example.taught_by, example.labeled_at, example.complete_at, example.yes, example.no)
    every = (*example.replaced, own)
    return every if len(every) <= _MOST_REPLACED else (every[0], *every[1 - _MOST_REPLACED :])


def is_undone(labeling: Labeling, undo: Undo) -> bool:
    return labeling.teacher == undo.teacher and is_in_period(labeling.labeled_at, undo)


def restored(example: Example, undo: Undo) -> Example | None:
    """The example as it was before that teaching, or None if it had no labels."""
    left = [labeling for labeling in example.replaced if not is_undone(labeling, undo)]
    if not left:
        return None
    teacher, labeled_at, complete_at, yes, no = left.pop()
    labels = {"complete_at": complete_at, "yes": yes, "no": no, "disputed": (), "replaced": tuple(left)}
    return replace(example, teacher=teacher, labeled_at=labeled_at, **labels)
