"""Making a version: the batch experts, and a combiner fitted on documents that no expert had seen.

For each held-out slice of the window, fresh experts of every kind learn the rest and score the slice with
the code that serves users. So one retrain is enough, in whatever order the labels came.
"""

import math
import time
from collections.abc import Collection
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from expert_pool.cleaning.fields import leaking_fields
from expert_pool.cleaning.labels import Cleaned, clean_labels
from expert_pool.ensemble import fitting, thresholds
from expert_pool.ensemble.combiner import sigmoid
from expert_pool.ensemble.ensemble import LEAD, Ensemble
from expert_pool.ensemble.version import Calibration, CombinerFit, ModelVersion
from expert_pool.examples.example import Example
from expert_pool.examples.truth import NOT_JUDGED, YES, SparseTruth
from expert_pool.experts.interface import BatchExpert, Floats, Signal
from expert_pool.experts.meaning.expert import Meaning, background_in
from expert_pool.experts.meaning.space import Background
from expert_pool.experts.online import new_online_experts, relearn
from expert_pool.experts.registry import EXPERTS
from expert_pool.experts.training_set import Fold, TrainingSet
from expert_pool.features.featurizer import Featurizer
from expert_pool.model import Model
from expert_pool.presets import PRESETS
from expert_pool.settings import Decision
from expert_pool.version_info import Comparison, VersionInfo

_SLICES = 5
_ENOUGH_HELD_OUT = 3500
_CANDIDATES = 12  # Of a document's labels, the likeliest. The rest would only slow the fit.
_LEAST_KEPT = 0.02  # Held-out verdicts under this probability bear on no target precision.
_CLEARLY_WORSE_F1, _CLEARLY_WORSE_T = 0.05, 3.0
# From this many documents, meaning must save this share of the held-out log loss, and this much a document.
_GROWN, _LEAST_SHARE_SAVED, _LEAST_SAVED = 2000, 0.03, 0.005
_UNPUBLISHED = VersionInfo(trained_at=-1, seconds=0, documents=0, revision=0, labels=0, rules=0)


class Cases(NamedTuple):
    """Held-out documents, each with its candidate labels."""

    documents: NDArray[np.int64]
    numbers: NDArray[np.int64]
    signals: Floats
    log_priors: Floats
    applies: NDArray[np.bool_]
    is_trained: NDArray[np.bool_]  # Or else the label had only its name to go by.


def train(model: Model, without: Collection[str] = (), background: Background | None = None) -> ModelVersion:
    """From the model's window alone, which is left as it is. `without` names signals to leave out.

    With no `background`, the live version's is kept.
    """
    background = background or (background_in(model.version.experts) if model.version else None)
    return _Trainer(model, without).train(background if model.settings.uses_meaning else None)


class _Trainer:
    def __init__(self, model: Model, without: Collection[str]) -> None:
        self._settings, self._state, self._live = model.settings, model.examples.state, model.version
        self._taught, self._without = model.examples.shuffled(), without
        self._labels, self._doubts = model.examples.labels(), PRESETS[self._settings.preset].doubts_labels
        self._ignored = leaking_fields(self._taught, self._labels, self._settings) if self._doubts else []
        # Only the online experts learn the examples as they were taught, since the live ones did.
        self._examples = (
            [_without_fields(one, self._ignored) for one in self._taught] if self._ignored else self._taught
        )
        self._cleaned, self._featurizer = Cleaned(self._examples), Featurizer(self._settings)
        self._priors: list[Signal] = []
        # By held-out document: its true labels, and the live version's labels and its right ones.
        self._positives = np.zeros(len(self._examples), np.int64)
        self._live_counts = np.full((2, len(self._examples)), -1)

    def train(self, background: Background | None) -> ModelVersion:
        started, count = time.perf_counter(), len(self._examples)
        size = min(math.ceil(count / _SLICES), _ENOUGH_HELD_OUT)
        starts = range(0, min(count, _ENOUGH_HELD_OUT), size) if count >= 2 * _SLICES else range(0)
        masks = [np.arange(count) // size != start // size for start in starts]
        *drafts, whole = self._fit_batch_experts([*masks, np.ones(count, np.bool_)], background)
        parts = [*chain.from_iterable(map(self._held_out, masks, drafts))]
        fit, calibration, heldout_f1, comparison = None, None, None, None
        if any(cases.is_trained.any() for cases in parts):
            cases = Cases(*map(np.concatenate, zip(*parts, strict=True)))
            if not (whole.named or self._needs_meaning(cases)):
                whole, self._without = replace(whole, asleep=[Meaning.name]), {*self._without, Meaning.name}
            fit, calibration, counts = self._calibrate(cases)
            heldout_f1, comparison = _f1(counts, self._positives), self._compare(counts)
        elif whole.named and whole.labels.max() < 0:
            calibration = thresholds.FOR_NAMES_ALONE
        info = VersionInfo(
            trained_at=time.time(),
            seconds=time.perf_counter() - started,
            documents=count,
            revision=self._state.revision,
            labels=int((whole.labels >= 0).sum()),
            rules=len(whole.experts["ripper"].rules),
            heldout_f1=heldout_f1,
            comparison=comparison,
            ignored_fields=self._ignored,
            set_aside=self._cleaned.set_aside,
            tagged_share=self._cleaned.tagged_share,
            background=background.documents if background else 0,
            background_at=background.studied_at if background else 0,
            label_edits=self._state.taxonomy.edits,
        )
        return replace(whole, info=info, combiner=fit, calibration=calibration)

    def _fit_batch_experts(
        self, masks: list[NDArray[np.bool_]], background: Background | None
    ) -> list[ModelVersion]:
        """One expert after another, so that their working memory is never added up."""
        training = TrainingSet(self._examples, self._labels, self._settings, background)
        if self._doubts:
            self._cleaned = clean_labels(training)
            self._examples = self._cleaned.examples
            training.relabel(self._examples)
        folds = [training.fold(use) for use in masks]
        drafts = list(map(self._draft, folds))
        for kind in EXPERTS:
            if issubclass(kind, BatchExpert):
                for draft, state in zip(drafts, kind.fit(training, folds), strict=True):
                    if state is not None:
                        draft.experts[kind.name] = state
        meaning = drafts[-1].experts.get(Meaning.name)
        if meaning and not (meaning.is_suited or drafts[-1].named):
            return [replace(draft, named=[], asleep=[Meaning.name]) for draft in drafts]
        return drafts

    def _draft(self, fold: Fold) -> ModelVersion:
        trained = np.where(fold.is_trained, self._labels.numbers, -1)
        known = np.where(fold.is_named, self._labels.numbers, trained)
        named = known.tolist() if self._settings.uses_meaning and fold.is_named.any() else []
        return ModelVersion(_UNPUBLISHED, trained, fold.log_priors, {}, named=named)

    def _held_out(self, use: NDArray[np.bool_], draft: ModelVersion) -> list[Cases]:
        labels, online = self._labels, list(new_online_experts(self._settings).values())
        ours = Ensemble([*online, *draft.batch_experts()], labels, draft)
        live = self._live and Ensemble([*online, *self._live.batch_experts()], labels, self._live)
        relearn(online, list(compress(self._taught, use)), labels, self._featurizer)
        priors = zip(ours.signals, ours.prior_weights(ours.experts), strict=True)
        self._priors = [signal._replace(weight=weight) for signal, weight in priors]
        held, parts, usual = np.flatnonzero(~use), [], Decision()
        examples = list(compress(self._examples, ~use))
        for part, features in self._featurizer.batches(examples):
            truth, (_, signals, promise) = SparseTruth(examples[part], labels).dense(), ours.score(features)
            self._positives[held[part]] = (truth == YES).sum(1)
            usable = (truth != NOT_JUDGED) & (draft.labels_with_named >= 0)
            if len(labels.numbers) > _CANDIDATES:
                promise[~usable] = -np.inf
                usable &= promise > np.partition(promise, -_CANDIDATES - 1)[:, -_CANDIDATES - 1, None]
            rows, columns = usable.nonzero()
            values = np.column_stack([signals[:, rows, columns].T, np.ones(len(rows), np.float32)])
            found = labels.numbers[columns], values, draft.log_priors[columns], truth[usable] == YES
            parts.append(Cases(held[part][rows], *found, draft.labels[columns] >= 0))
            if live:
                given = (live.score(features).log_odds > live.cuts(usual, "combined")) & (truth != NOT_JUDGED)
                self._live_counts[:, held[part]] = given.sum(1), (given & (truth == YES)).sum(1)
        return parts

    def _fit(self, cases: Cases, without: Collection[str]) -> tuple[CombinerFit, fitting.Doubles]:
        """Also returns each case's log-odds, which are meaning's own where the label had no examples."""
        names = [signal.name.removesuffix(LEAD) for signal in self._priors]
        weighed = [one.role == "weighed" and names[at] not in without for at, one in enumerate(self._priors)]
        priors, at = list(compress(self._priors, weighed)), cases.is_trained
        log_odds = cases.signals[:, [name == Meaning.name for name in names]].sum(1, np.float64)
        values = cases.signals[at][:, weighed]
        fit, log_odds[at] = fitting.fit(priors, values, cases.log_priors[at], cases.applies[at])
        return fit, log_odds

    def _needs_meaning(self, cases: Cases) -> bool:
        """It slows classifying, and a grown model has often learned all that it could add."""
        if len(self._examples) < _GROWN or all(one.name != Meaning.name for one in self._priors):
            return True
        signs = np.where(cases.applies, 1, -1)
        with_it, without_it = (
            np.logaddexp(0, -signs * self._fit(cases, without)[1]) @ cases.is_trained
            for without in (self._without, {*self._without, Meaning.name})
        )
        least = max(_LEAST_SHARE_SAVED * without_it, _LEAST_SAVED * len(np.unique(cases.documents)))
        return bool(without_it - with_it > least)

    def _calibrate(self, cases: Cases) -> tuple[CombinerFit, Calibration, NDArray[np.int64]]:
        """Also returns the labels that it gives each document, and the right ones."""
        fit, log_odds = self._fit(cases, self._without)
        probabilities = sigmoid(log_odds).astype(np.float32)
        order = (-probabilities).argsort(kind="stable")
        threshold = thresholds.best_for_f1(cases.applies[order], int(self._positives.sum()))
        kept, given = order[probabilities[order] > _LEAST_KEPT], probabilities > threshold
        calibration = Calibration(threshold, cases.numbers[kept], probabilities[kept], cases.applies[kept])
        chosen = cases.documents[given], cases.documents[given & cases.applies]
        return (
            fit,
            calibration,
            np.array([np.bincount(each, minlength=len(self._examples)) for each in chosen]),
        )

    def _compare(self, counts: NDArray[np.int64]) -> Comparison | None:
        """A paired test on each document's errors, over held-out documents newer than the live version."""
        if not self._live:
            return None
        sequences = np.array([example.sequence for example in self._examples])
        unseen = (self._live_counts[0] >= 0) & (sequences > self._live.info.revision)
        if not unseen.any():
            return None
        ours, theirs, positives = counts[:, unseen], self._live_counts[:, unseen], self._positives[unseen]
        extra_errors = (ours[0] - 2 * ours[1]) - (theirs[0] - 2 * theirs[1])
        is_significant = extra_errors.sum() > _CLEARLY_WORSE_T * math.sqrt((extra_errors**2).sum())
        f1, live_f1 = _f1(ours, positives), _f1(theirs, positives)
        # A version that still holds forgotten documents has to go, however good it is.
        may_stay = self._state.forgot_at <= self._live.info.revision
        is_worse = bool(is_significant and may_stay and f1 < live_f1 - _CLEARLY_WORSE_F1)
        return Comparison(int(unseen.sum()), f1, live_f1, is_worse)


def _without_fields(example: Example, names: Collection[str]) -> Example:
    fields = {name: text for name, text in (example.fields or {}).items() if name not in names}
    return replace(example, fields=fields)


def _f1(counts: NDArray[np.int64], positives: NDArray[np.int64]) -> float:
    given, right = counts.sum(1)
    return float(2 * right / max(given + positives.sum(), 1))
