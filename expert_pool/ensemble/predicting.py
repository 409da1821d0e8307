"""A batch's verdicts as the predictions that users read."""

from collections.abc import Sequence

from expert_pool.ensemble.ensemble import Ensemble
from expert_pool.ensemble.selection import select
from expert_pool.features.featurizer import Features
from expert_pool.predictions import Prediction
from expert_pool.records import Document
from expert_pool.settings import Decision, LearnerName


def predict(
    ensemble: Ensemble,
    decision: Decision,
    documents: Sequence[Document],
    features: Features,
    learner: LearnerName,
    all_scores: bool,
    explained: bool,
    warming_up: str | None,
) -> list[Prediction]:
    scored, names = ensemble.score(features), ensemble.labels.names
    log_odds = ensemble.log_odds_of(learner, scored)
    cuts = ensemble.cuts(decision, learner)
    shown, probabilities, given, ends = select(log_odds, cuts, decision.exclusive, all_scores)
    scores = list(zip(names[shown].tolist(), probabilities, strict=True))
    labels, number = names[given].tolist(), ensemble.version.info.number if ensemble.version else 0
    predictions, start, first_label = [], 0, 0
    for place, (document, (end, last_label, unsure)) in enumerate(zip(documents, ends, strict=True)):
        explanation = None
        if explained:  # The labels given or, failing that, the nearest miss.
            columns = given[first_label:last_label].tolist() or shown[start:end][:1].tolist()
            explanation = {
                names[column]: ensemble.explain(scored, learner, place, column, log_odds.item(place, column))
                for column in columns
            }
        predictions.append(
            Prediction(
                document.id, labels[first_label:last_label], dict(scores[start:end]), number,
                document.source, unsure == 1, warming_up, explanation, document.meta, document.version,
            )
        )  # fmt: skip
        start, first_label = end, last_label
    return predictions
