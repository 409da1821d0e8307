"""Experience replay: mixing older examples back into a stream that comes in runs of one label.

An online learner that sees one folder after another ends up knowing only the last. With one label, as in
mail, every stream is mostly runs. The choice follows from the order of the records alone.
"""

from msgspec import Struct

from expert_pool.examples.example import Example
from expert_pool.examples.window import Window

_FADING = 1 / 16
_MANY_RUNS, _ALL_RUNS = 0.45, 0.95  # Shares of repeats at which one example is replayed, and two.
_MOST_DRAWS = 24


class Replay(Struct, array_like=True):
    repeats: float = 0.0  # The share of recent examples that were like the one before.
    last_labels: tuple[int, ...] = ()

    def after(self, example: Example, window: Window) -> list[Example]:
        """The examples of another kind to learn again after this one."""
        self.repeats += _FADING * (_are_alike(example.yes, self.last_labels) - self.repeats)
        self.last_labels, older = example.yes, []
        if wanted := (self.repeats > _MANY_RUNS) + (self.repeats > _ALL_RUNS):
            chance = int.from_bytes(example.content_hash[:8])
            for _ in range(_MOST_DRAWS):
                chance = (chance * 6364136223846793005 + 1) % 2**64  # Knuth's, as seeding `random` is slow.
                found = window.by_sequence.get(example.sequence - (len(window) * chance >> 64))
                if found and not _are_alike(found.yes, example.yes):
                    older.append(found)
                    if len(older) == wanted:
                        break
        return older


def _are_alike(labels: tuple[int, ...], others: tuple[int, ...]) -> bool:
    return labels == others or (len(labels + others) > 2 and not {*labels}.isdisjoint(others))
