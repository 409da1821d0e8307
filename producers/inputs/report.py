"""What reading found besides records."""

from collections import Counter

from expert_pool.errors import ExpertPoolError

_MAX_NOTES = 30


class Report:
    """Counts what was read. The first problem raises, unless a subclass overrides `tell`."""

    def __init__(self) -> None:
        self.records = 0
        self.problems = 0
        self.notes: Counter[str] = Counter()  # Each choice made for the user, and how often.

    def problem(self, place: str, cause: object) -> None:
        self.problems += 1
        self.tell(f"{place}: {cause}")

    def note(self, what: str, count: int = 1) -> None:
        if what in self.notes or len(self.notes) < _MAX_NOTES:
            self.notes[what] += count

    def tell(self, problem: str) -> None:
        raise ExpertPoolError(problem)

    def advance(self, stored_bytes: int) -> None:
        """Called as files are read, for a progress bar."""
