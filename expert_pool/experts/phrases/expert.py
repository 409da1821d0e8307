"""The pool as an expert: which of its labels is which, and what it knows of each."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, field

from expert_pool.examples.example import Example
from expert_pool.examples.taxonomy import Labels
from expert_pool.experts.interface import Floats, Lessons, OnlineExpert, Signal, strongest_phrases
from expert_pool.experts.phrases.counting import MOST_LABELS, NOT_COUNTED, Ceiling, kind_of, weigh_words
from expert_pool.experts.phrases.learning import learn
from expert_pool.experts.phrases.pool import Pool
from expert_pool.experts.phrases.table import CELL, ERA, LESSONS
from expert_pool.experts.phrases.update import AWAKE, HISTORY
from expert_pool.experts.phrases.voting import CEILING, LINEAR, ODDS, read_cells, vote
from expert_pool.features.featurizer import Features, Featurizer
from expert_pool.features.phrases import EXPERT
from expert_pool.predictions import Evidence, Explanation
from expert_pool.presets import PRESETS
from expert_pool.settings import MAX_LABELS, ModelSettings

_MOST_UNUSED_LABELS = 32  # Taking their cells out means storing the whole pool again, so it waits for a few.
_COUNTS = -1  # In place of a label's number, for the cells that count words.


class PoolState(Struct, array_like=True):
    """What a pool holds besides its phrases."""

    generation: int
    clock: list[int]  # The era, the next page to thin, and the documents counted.
    history: list[Any]  # Rows of HISTORY.
    counted: tuple[int, ...] = (0, 0)  # The untagged and tagged documents whose words were counted.
    ceiling: Ceiling = field(default_factory=Ceiling)


class SleepingExperts(OnlineExpert):
    name = "sleeping-experts"
    signals = (
        Signal("sleeping-experts", 1.6, lead=1.0),
        Signal("linear", 2.3),
        Signal("unfamiliar", role="ceiling"),
    )
    state_type = PoolState

    def __init__(self, settings: ModelSettings, earlier: Mapping[str, OnlineExpert]) -> None:
        self.pool = Pool()
        self._history = np.zeros(0, HISTORY)  # By the label of a cell. Some may no longer be in use.
        self._counted, self._ceiling = np.zeros(2, np.int64), Ceiling()
        self.configure(settings)

    def configure(self, settings: ModelSettings) -> None:
        self.settings, bound = settings, (settings.pool_megabytes or np.inf) * 2.0**20
        self.policy = PRESETS[settings.preset].policy._replace(beta=float(settings.beta), bound_bytes=bound)

    def use_labels(self, labels: Labels) -> None:
        """Labels that are new to the pool get the next places, and their history with the next lesson."""
        known = self._history["number"]
        places = np.append(np.append(np.flatnonzero(known == _COUNTS), -1)[0], labels.places_in(known))
        places[places < 0] = len(known) + np.arange((places < 0).sum())
        self.labels, self._all_places, self._width = labels, places, max(len(known), places.max() + 1)
        self._counts_place, self._places = places.item(0), places[1:].copy()

    def score(self, features: Features, out: Floats) -> None:
        slots, cells = self.pool.table[:2]
        scratch = np.empty(features.longest + 1, np.int64), self._totals()
        vote(slots, cells, self.policy, self._places, features.starts, features.phrases, *scratch, out)
        out[CEILING] = np.inf
        if len(self._places) <= MOST_LABELS and self._ceiling.applies(
            self._counted, self.pool.counts[LESSONS]
        ):
            evidence = np.empty(out.shape[1], np.float32)
            weigh_words(
                self.pool.table,
                self._counts_place,
                self._counted,
                features.starts,
                features.phrases,
                evidence,
            )
            out[CEILING] = self._ceiling.log_odds(evidence)[:, None]

    def learn(self, lessons: Lessons, out: Floats) -> None:
        if len(self._history) != len(self._all_places) or self._width > len(self._history):
            self._settle_labels()
        pool, longest, labels, done = self.pool, lessons.features.longest, self._places, 0
        batch = lessons.features.starts, lessons.features.phrases, lessons.truth, lessons.is_new
        scratch = np.empty(longest, np.int64), np.empty_like(labels), np.empty(longest, AWAKE), self._totals()
        kinds, evidence = np.full(len(lessons.truth), NOT_COUNTED), np.zeros(len(lessons.truth), np.float32)
        if (
            PRESETS[self.settings.preset].doubts_labels
            and lessons.items
            and lessons.items[0].label_count <= MOST_LABELS
        ):
            kinds[:] = list(map(kind_of, lessons.items))
        counting = self._counts_place, self._counted, kinds, evidence
        while done < len(lessons.truth):
            done, cells = learn(
                pool.table, self.policy, self._history, labels, batch, counting, done, scratch, out
            )
            pool.make_room(longest, cells, self.policy.bound_bytes)
        out[CEILING] = np.inf
        for row in np.flatnonzero(kinds != NOT_COUNTED).tolist():
            is_sure = (
                out[ODDS, row] * lessons.truth[row] >= self.policy.margin * abs(lessons.truth[row])
            ).all()
            self._ceiling.after(kinds[row], is_sure, evidence[row], lessons.items[row].is_correction)

    def clear(self) -> None:
        self.pool.clear()
        self._history["positives"] = self._history["skipped"] = self._counted[:] = 0

    def explain(
        self, features: Features, document: int, column: int, weights: Sequence[float], why: Explanation
    ) -> None:
        places = features.places_of(document)
        cells = self.cells(features.phrases["key"][places], column)
        votes = features.phrases["roles"][places] & EXPERT
        yes, no, policy = cells["yes"] * votes, cells["no"] * votes, self.policy
        # log(yes / no) is shared out in proportion to what each phrase adds to yes - no.
        for_it, against = float(yes.sum()) + policy.prior_yes, float(no.sum()) + policy.prior_no
        is_even = abs(for_it - against) < 1e-6 * for_it
        slope = 1 / for_it if is_even else math.log(for_it / against) / (for_it - against)
        pulls = weights[ODDS] * slope * (yes - no) + weights[LINEAR] * cells["linear"] * votes
        why.phrases_for += strongest_phrases(features, places.start, pulls)
        why.phrases_against += strongest_phrases(features, places.start, pulls, -1)

    def top_phrases(self, examples: Sequence[Example], column: int, limit: int) -> list[Evidence]:
        """The phrases of some examples that most favour a label. The pool has only their hashes."""
        found: dict[str, float] = {}
        for _, features in Featurizer(self.settings).batches(examples):
            keys, places = np.unique(features.phrases["key"], return_index=True)
            cells, pulls = self.cells(keys, column), np.zeros(len(features.phrases), np.float32)
            pulls[places] = cells["yes"] - cells["no"]
            found |= {one.text: one.weight for one in strongest_phrases(features, 0, pulls, 1, limit)}
        return [Evidence(*pair) for pair in sorted(found.items(), key=lambda pair: -pair[1])[:limit]]

    def cells(self, keys: np.ndarray, column: int) -> np.ndarray:
        """The cell of one label for each key, or zeros where it sleeps."""
        found = np.zeros(len(keys), CELL)
        read_cells(*self.pool.table[:2], self.policy, keys.copy(), self._places[column], found)
        return found

    def state(self) -> PoolState:
        clock, history = self.pool.counts[ERA:].tolist(), self._history.tolist()
        return PoolState(self.pool.generation, clock, history, tuple(self._counted.tolist()), self._ceiling)

    def restore(self, state: PoolState) -> None:
        self.pool.generation, self.pool.counts[ERA:] = state.generation, state.clock
        self._history = np.array(list(map(tuple, state.history)), HISTORY)
        self._counted[:], self._ceiling = state.counted, state.ceiling

    def _settle_labels(self) -> None:
        lessons, rows = self.pool.counts[LESSONS], []
        for column in np.flatnonzero(self._all_places >= len(self._history)).tolist():
            is_late = column and self.labels.since[column - 1]
            rows.append(
                (self.labels.numbers[column - 1] if column else _COUNTS, 0, lessons if is_late else 0)
            )
        self._history = np.append(self._history, np.array(rows, HISTORY))
        unused = len(self._history) - len(self._all_places)
        if unused and unused >= min(_MOST_UNUSED_LABELS, MAX_LABELS - self.settings.max_labels):
            self.pool.keep_labels(kept := np.sort(self._all_places))
            self._history = self._history[kept]
            self.use_labels(self.labels)

    def _totals(self) -> np.ndarray:
        return np.empty(max(self._width, self.pool.label_limit), CELL)
