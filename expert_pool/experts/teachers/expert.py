"""Each teacher's own labels as an expert: what they said of a sender holds for their own mail at once."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from expert_pool.examples.example import NEVER
from expert_pool.examples.store import Lesson
from expert_pool.examples.taxonomy import merged
from expert_pool.examples.tracked import TrackedTable
from expert_pool.examples.truth import NOT_JUDGED, Truth
from expert_pool.experts.interface import Fitted, Floats, Lessons, OnlineExpert, Signal
from expert_pool.experts.teachers.disputes import (
    BACKED,
    MOST_DISSENT_NEEDED,
    OUTVOTED,
    UNVOTED,
    find_disputes,
)
from expert_pool.features.featurizer import Features
from expert_pool.features.limits import MAX_TEXT_CHARACTERS, MAX_TITLE_CHARACTERS, Text
from expert_pool.presets import PRESETS
from expert_pool.settings import ModelSettings

MOST_PREFERENCES = 100_000
_YES_LOG_ODDS, _NO_LOG_ODDS = 7.0, -2.0
_MARGIN = "refined-rocchio"  # The signal that labels are checked against.
_RECENT = 256  # Labels.
_FEWEST_DISPUTES, _DISSENTERS_NAMED = 10, 5
_ADDRESS = re.compile(r"[^\s<>\"]{1,64}@[^\s<>\"]{1,255}")
_HASH_BYTES, _LONGEST_FROM = 8, 1000


class Preference(Struct, array_like=True, gc=False):
    """Its key is a hash of the sender, and then one of the teacher."""

    sequence: int
    identity: bytes  # Of the document that was labelled.
    yes: tuple[int, ...]
    was_expected: bool  # If so it waits for another teacher to differ, as a sender may be forged.


class TeachersState(Struct, array_like=True):
    recent: list[tuple[str, bool, bool]]  # The last labels: the teacher, if it was a report, and if disputed.
    dissent: dict[int, list[list[float]]]  # The levels of `find_disputes`, by label, where there are any.


class _Preferences(TrackedTable[Preference]):
    def __init__(self) -> None:
        super().__init__(Preference)
        self.votes: defaultdict[bytes, dict[tuple[int, ...], int]] = defaultdict(dict)  # By sender.

    def put(self, key: bytes, entry: Preference) -> None:
        super().put(key, entry)
        self.count(key, 1)

    def pop(self, key: bytes) -> Preference:
        self.count(key, -1)
        return super().pop(key)

    def count(self, key: bytes, sign: int) -> None:
        votes, yes = self.votes[key[:_HASH_BYTES]], self._entries[key].yes
        votes[yes] = votes.get(yes, 0) + sign
        if not votes[yes]:
            del votes[yes]
        if not votes:
            del self.votes[key[:_HASH_BYTES]]


class Teachers(OnlineExpert):
    name = "teachers"
    signals = (Signal("own-label", role="override"),)
    state_type = TeachersState

    def __init__(self, settings: ModelSettings, earlier: Mapping[str, OnlineExpert]) -> None:
        super().__init__(settings, earlier)
        self._table = _Preferences()
        self.tables = {"preferences": self._table}
        self.restore(TeachersState([], {}))

    def score(self, features: Features, out: Floats) -> None:
        out.fill(0)
        for row, document in enumerate(features.documents if features.user else ()):
            found = self._table.get((sender := _sender(document)) + _hash(features.user or ""))
            if found and (not found.was_expected or len(self._table.votes[sender]) > 1):
                out[0, row] = np.where(np.isin(self.labels.numbers, found.yes), _YES_LOG_ODDS, _NO_LOG_ODDS)

    def learn(self, lessons: Lessons, out: Floats) -> None:
        out.fill(0)

    def screen(self, lessons: Lessons, fitted: Fitted | None) -> Truth:
        items, disputed = lessons.items, np.zeros(lessons.truth.shape, np.bool_)
        taught = [row for row, lesson in enumerate(items) if lesson.identity]
        teachers = [items[row].example.teacher or items[row].example.source for row in taught]
        votes, reports = np.full(len(items), UNVOTED), [items[row].is_correction for row in taught]
        for row in taught if any(teachers) else ():
            is_expected = bool(fitted and (fitted.signals[_MARGIN][row] * lessons.truth[row] >= 0).all())
            votes[row] = self._vote(items[row], is_expected)
        doubts = PRESETS[self.settings.preset].doubts_labels
        if fitted and doubts:
            weights = np.zeros(len(items))
            weights[taught] = self._weights(teachers, reports)
            self._dispute(lessons.truth, fitted, votes, weights, disputed)
        if doubts and OUTVOTED in votes:
            disputed |= (votes == OUTVOTED)[:, None] & (lessons.truth != NOT_JUDGED)
        is_disputed = disputed.sum(1) > 0
        self._recent += zip(teachers, reports, is_disputed[taught].tolist(), strict=True)
        if not is_disputed.any():
            return lessons.truth
        for row, lesson in enumerate(items):
            if is_disputed[row]:
                lesson.example.disputed = tuple(self.labels.numbers[disputed[row]].tolist())
            elif lesson.example.disputed:  # One of this batch that is replayed.
                disputed[row] = np.isin(self.labels.numbers, lesson.example.disputed)
        return lessons.truth * ~disputed

    @property
    def dissenters(self) -> dict[str, int]:
        """Those who have lately disagreed with the rest, and how often."""
        labels = Counter(name for name, _, _ in self._recent)
        disputes = Counter(name for name, _, is_disputed in self._recent if is_disputed)
        named = disputes.most_common(_DISSENTERS_NAMED)
        return {name: count for name, count in named if count >= max(_FEWEST_DISPUTES, labels[name] / 3)}

    def forget(self, identities: Collection[bytes], teacher: str | None) -> None:
        gone = set(identities)
        for key in [key for key, one in self._table.entries.items() if one.identity in gone] if gone else ():
            if teacher is None or key.endswith(_hash(teacher)):
                self._table.pop(key)
        if teacher is not None:
            self.restore(TeachersState([label for label in self._recent if label[0] != teacher], {}))

    def merge_labels(self, number: int, into: int) -> None:
        for key, preference in list(self._table.entries.items()):
            if number in preference.yes:
                self._table.count(key, -1)
                preference.yes = merged(preference.yes, number, into)
                self._table.count(key, 1)
                self._table.touch(key)

    def state(self) -> TeachersState:
        return TeachersState(list(self._recent), dict(sorted(self._dissent.items())))

    def restore(self, state: TeachersState) -> None:
        self._recent, self._dissent = deque(state.recent, _RECENT), state.dissent

    def _vote(self, lesson: Lesson, is_expected: bool) -> int:
        """Note a teacher's word on a sender, and say how it stands with the other teachers'."""
        example, table = lesson.example, self._table
        is_about_a_sender = example.teacher or "from" in (example.fields or ())
        if not (is_about_a_sender and example.taught_by) or example.complete_at == NEVER:
            return UNVOTED
        if table.get(key := _sender(example) + _hash(example.taught_by)):
            table.pop(key)
        elif len(table) >= MOST_PREFERENCES:
            table.pop(next(iter(table.entries)))
        table.put(key, Preference(example.sequence, lesson.identity, example.yes, is_expected))
        votes = table.votes[key[:_HASH_BYTES]]
        ours, others = (
            votes[example.yes],
            max((n for yes, n in votes.items() if yes != example.yes), default=0),
        )
        return OUTVOTED if others > ours else BACKED if ours > max(others, 1) else UNVOTED

    def _weights(self, teachers: list[str], reports: list[bool]) -> NDArray[np.float64]:
        """What each label's dissent weighs: its teacher's share of the recent labels.

        One whose reports make up most of those is who the model is for, and is believed at once.
        """
        recent, numbers = [*self._recent, *zip(teachers, reports, reports, strict=True)], dict[str, int]()
        whose = np.array([numbers.setdefault(label[0], len(numbers)) for label in recent], np.int64)
        is_report = np.array([label[1] for label in recent], np.bool_)
        ends, weights = np.arange(len(self._recent), len(recent)) + 1, np.empty(len(teachers))
        for teacher in set(whose[ends - 1].tolist()):
            own = whose[ends - 1] == teacher
            totals = np.cumsum(
                [np.append(0, whose == teacher), np.append(0, (whose == teacher) & is_report)], 1
            )
            labels, reported = totals[:, ends[own]] - totals[:, (ends[own] - _RECENT).clip(0)]
            weights[own] = np.where(
                reported > _RECENT / 2, MOST_DISSENT_NEEDED, labels / ends[own].clip(max=_RECENT)
            )
        return weights

    def _dispute(
        self,
        truth: Truth,
        fitted: Fitted,
        votes: NDArray[np.int64],
        weights: NDArray[np.float64],
        disputed: NDArray[np.bool_],
    ) -> None:
        columns, dissent = self.labels.columns, np.zeros((2, *fitted.counts.shape))
        for number in self._dissent.keys() & columns.keys():
            dissent[..., columns[number]] = self._dissent[number]
        find_disputes(fitted.signals[_MARGIN], truth, votes, weights, fitted.counts, dissent, disputed)
        kept = np.flatnonzero(dissent.any((0, 1))).tolist()
        self._dissent = {self.labels.numbers.item(column): dissent[..., column].tolist() for column in kept}


def _sender(document: Text) -> bytes:
    """The address in its `from` field. A document that has none stands only for itself."""
    written = document.fields.get("from", "")[:_LONGEST_FROM] if document.fields else ""
    addresses = _ADDRESS.findall(written)  # A display name may hold one too, so the last counts.
    return _hash(
        addresses[-1].lower()
        if addresses
        else document.title[:MAX_TITLE_CHARACTERS] + document.text[:MAX_TEXT_CHARACTERS]
    )


def _hash(text: str) -> bytes:
    return xxh3_64_digest(text.encode(errors="replace"))
