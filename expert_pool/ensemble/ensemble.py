"""Some experts and their combiner, for one set of labels and one version."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from expert_pool.ensemble import combiner, thresholds
from expert_pool.ensemble.fitting import commonness
from expert_pool.ensemble.version import ModelVersion
from expert_pool.examples.taxonomy import Labels
from expert_pool.examples.truth import NOT_JUDGED, YES
from expert_pool.experts.interface import LEAST_CHANCE, Expert, Fitted, Floats, Lessons, OnlineExpert, Signal
from expert_pool.features.featurizer import Features
from expert_pool.predictions import Explanation
from expert_pool.settings import LEARNERS, Decision, InvalidSettingError, LearnerName

BASELINE = Signal("baseline", 0.6, spread=1.0)
LEAD = " lead"  # Ends the name of a signal's lead.
_ROLES = {"weighed": combiner.WEIGHED, "ceiling": combiner.CEILING, "override": combiner.OVERRIDE}
_ROUNDING = 1e-5
_USUAL = Decision()


class Scored(NamedTuple):
    features: Features
    signals: Floats  # `[row, document, column]`
    log_odds: Floats  # Combined, by `[document, column]`.


class Ensemble:
    def __init__(self, experts: Sequence[Expert], labels: Labels, version: ModelVersion | None) -> None:
        """The online experts come first, and then the version's."""
        self.experts, self.labels, self.version = experts, labels, version
        self._online = online = [expert for expert in experts if isinstance(expert, OnlineExpert)]
        self._places = labels.places_in(version.labels if version else labels.numbers[:0])
        self._known = np.flatnonzero(self._places >= 0)  # The columns that the version has examples of.
        # The same two, with the labels that it knows only by name.
        self._all_places = labels.places_in(version.labels_with_named) if version else self._places
        self._weighed = np.flatnonzero(self._all_places >= 0)
        self._cuts: tuple[Decision, dict[LearnerName, Floats]] = (_USUAL, {})
        self._spans: list[tuple[Expert, slice]] = []
        self.signals: list[Signal] = []  # Each expert's, then the leads, then the baseline.
        for expert in self.experts:
            expert.use_labels(labels)
            self._spans.append((expert, slice(len(self.signals), len(self.signals) + len(expert.signals))))
            self.signals += expert.signals
        rows = [(-1, _ROLES[signal.role]) for signal in self.signals]
        for row, signal in enumerate(self.signals[:]):
            if signal.lead is not None:
                self.signals.append(Signal(signal.name + LEAD, signal.lead, spread=signal.spread))
                rows.append((row, combiner.WEIGHED))
        self.signals.append(BASELINE)

        prior = np.array([*self.prior_weights(online), 0, 0], np.float32)[:, None]
        weights, fit = prior.repeat(len(labels.numbers), 1), version.combiner if version else None
        by_name = {one.name for expert in experts if expert.knows_names for one in expert.signals}
        weights[:-2, self._weighed] = np.array([one.name in by_name for one in self.signals])[:, None]
        weights[:-2, self._known] = np.array(self.prior_weights(self.experts))[:, None]
        if version and fit:
            pairs = [fit.weights.get(signal.name, (0, 0)) for signal in self.signals]
            base, slope = np.array([*pairs, *((bend, 0) for bend in fit.bends)]).T[..., None]
            weights[:, self._known] = base + slope * commonness(version.log_priors[self._places[self._known]])
        # A label that is new to the version must not move the others' scores.
        rivals = self._known if len(self._known) else np.arange(len(labels.numbers))
        rivals = labels.hierarchy.narrowest(rivals)  # And no label competes with its own parents.
        self._combiner = combiner.Combiner(
            np.array(rows, combiner.ROW), weights, prior - weights, np.zeros(len(labels.numbers), np.float32),
            weights.copy(), fit.knees if fit else (0.0, 0.0), rivals, self._weighed,
            version.info.tagged_share if version else 1.0,
        )  # fmt: skip
        self._counts = np.zeros((2, len(labels.numbers)), np.float32)
        if version:
            shares = np.exp(version.log_priors[self._places[self._known]])
            self._counts[:, self._known] = np.array([1 - shares, shares]) * version.info.documents
        self._usual_cuts = self.cuts(_USUAL, "combined")

    def prior_weights(self, awake: Collection[Expert]) -> list[float]:
        """By signal, before any fit. The `awake` experts that could decide alone share the verdict."""
        deciding = [expert for expert in awake if any(signal.weight for signal in expert.signals)]
        says = {BASELINE.name: 1.0} | {one.name: expert.say for expert in deciding for one in expert.signals}
        total = sum(expert.say for expert in deciding)
        return [one.weight * says.get(one.name.removesuffix(LEAD), 0) / total for one in self.signals]

    @property
    def shrinkage(self) -> Floats:
        """All that the combiner has learned since the version was fitted, by the version's column."""
        shrinkage = np.zeros(len(self.version.labels) if self.version else 0, np.float32)
        shrinkage[self._all_places[self._weighed]] = self._combiner.shrinkage[self._weighed]
        return shrinkage

    def shrink(self, trained_at: float, shrinkage: Floats) -> None:
        """It counts only for its own version, which a follower may get before it or after."""
        state, is_ours = self._combiner, self.version and self.version.info.trained_at == trained_at
        state.shrinkage[self._weighed] = shrinkage[self._all_places[self._weighed]] if is_ours else 0
        state.weights[:] = state.fitted + state.shrinkage * state.to_prior

    def score(self, features: Features) -> Scored:
        _, signals, log_odds = scored = self._room_for(features)
        for expert, rows in self._spans:
            expert.score(features, signals[rows])
        combiner.combine(self._combiner, signals, log_odds)
        return scored

    def learn(self, lessons: Lessons) -> Scored:
        """Returns what `score` would have for each document, just before it was learned."""
        _, signals, log_odds = scored = self._room_for(lessons.features)
        by_name, screened = dict[str, Floats](), lessons
        for expert, rows in self._spans[len(self._online) :]:
            expert.score(lessons.features, signals[rows])
            by_name |= {signal.name: row for signal, row in zip(expert.signals, signals[rows], strict=True)}
        for learner in self._online:
            truth = learner.screen(screened, Fitted(by_name, self._counts) if by_name else None)
            screened = screened if truth is screened.truth else screened._replace(truth=truth)
        for learner, (_, rows) in zip(self._online, self._spans, strict=False):
            learner.learn(screened, signals[rows])
        # The experts have seen a relabelled or replayed document before, so it is no fair test of them.
        fair = screened.truth * lessons.is_new[:, None] if len(self._weighed) else lessons.truth[:0]
        label_counts = np.array([lesson.label_count for lesson in lessons.items], np.int64)
        combiner.combine_and_learn(self._combiner, signals, log_odds, label_counts, fair)
        wrong = ((log_odds > self._usual_cuts) != (lessons.truth == YES)) & (lessons.truth != NOT_JUDGED)
        for expert in self._online:
            expert.learn_mistakes(lessons, wrong)
        return scored

    def log_odds_of(self, learner: LearnerName, scored: Scored) -> Floats:
        """Only the combined ones are calibrated."""
        if learner == "combined":
            return self.labels.hierarchy.lifted(scored.log_odds)
        expert, rows = self._named(learner)
        is_awake = isinstance(expert, OnlineExpert) or self._places >= 0
        alone = expert.log_odds_alone(scored.signals[rows]) if expert else scored.log_odds
        return self.labels.hierarchy.lifted(np.where(is_awake, alone, np.float32(np.log(LEAST_CHANCE))))

    def cuts(self, decision: Decision, learner: LearnerName) -> Floats:
        """Each column's threshold, as log-odds."""
        if decision is not self._cuts[0]:
            self._cuts = (decision, {})
        if learner not in self._cuts[1]:
            calibration, default = self.version.calibration if self.version else None, thresholds.USUAL
            if learner != "combined":
                calibration, default = None, (self._named(learner)[0] or Expert).threshold_alone
            chosen = thresholds.for_decision(decision, self.labels, calibration, default)
            self._cuts[1][learner] = np.log(chosen / np.maximum(1 - chosen, 1e-9))
        return self._cuts[1][learner]

    def unmet_target(self, decision: Decision) -> str | None:
        calibration = self.version.calibration if self.version else None
        return thresholds.unmet_target(decision, self.labels, calibration) if calibration else None

    def explain(
        self, scored: Scored, learner: LearnerName, document: int, column: int, verdict: float
    ) -> Explanation:
        (features, signals, _), state = scored, self._combiner
        why = Explanation({learner: verdict}, [], [], [], [])
        weights = [float(signal.name == learner) for signal in self.signals]
        if learner == "combined":
            weights = state.weights[:, column].tolist()
            why.log_odds = self._parts(signals[:, document, column].tolist(), weights, verdict)
            for row, lead_of in enumerate(state.rows["lead_of"].tolist()):
                if lead_of >= 0:  # A lead moves with its own signal.
                    weights[lead_of] += weights[row]
        for expert, rows in self._spans:
            places = self._all_places if expert.knows_names else self._places
            if learner in ("combined", expert.name) and (expert in self._online or places[column] >= 0):
                expert.explain(features, document, column, weights[rows], why)
        return why

    def _parts(self, values: list[float], weights: list[float], verdict: float) -> dict[str, float]:
        parts = {BASELINE.name: weights[len(values)]}
        for signal, value, weight in zip(self.signals, values, weights, strict=False):
            name = signal.name.removesuffix(LEAD)
            parts[name] = parts.get(name, 0) + (value * weight if signal.role == "weighed" else 0)
        total = sum(parts.values())
        bends = zip(self._combiner.knees, weights[-2:], strict=True)
        parts["calibration"] = sum(bend * max(total - knee, 0) for knee, bend in bends)
        for signal, value in zip(self.signals, values, strict=False):
            if signal.role != "weighed" and value == verdict != 0:
                parts[signal.name] = verdict - sum(parts.values())
        return {name: share for name, share in parts.items() if abs(share) > _ROUNDING}

    def _named(self, learner: LearnerName) -> tuple[Expert | None, slice]:
        """None for a batch expert that has yet to be fitted."""
        found = next((span for span in self._spans if span[0].name == learner), None)
        if not found and learner not in LEARNERS:
            raise InvalidSettingError(f"the learner must be one of {', '.join(LEARNERS)}, not {learner!r}")
        return found or (None, slice(0))

    def _room_for(self, features: Features) -> Scored:
        room = np.empty((len(self.signals), len(features.starts) - 1, len(self._places)), np.float32)
        return Scored(features, room[:-1], room[-1])
