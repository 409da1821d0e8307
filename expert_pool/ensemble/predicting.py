"""A batch's verdicts as the predictions that users read."""

from collections.abc import Sequence

from expert_pool.ensemble.ensemble import Ensemble
from expert_pool.ensemble.selection import select, select_with_parents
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
    hierarchy, codes = ensemble.labels.hierarchy, ensemble.labels.codes
    shown, probabilities, given, ends = (
        select_with_parents(log_odds, cuts, decision.exclusive, all_scores, hierarchy)
        if hierarchy.ancestors
        else select(log_odds, cuts, decision.exclusive, all_scores)
    )
    scores = list(zip(names[shown].tolist(), probabilities, strict=True))
    labels, number = names[given].tolist(), ensemble.version.info.number if ensemble.version else 0
    predictions, start, first_label = [], 0, 0
    for place, (document, (end, last_label, unsure)) in enumerate(zip(documents, ends, strict=True)):
        explanation = None
        if explained:  # The labels given or, failing that, the nearest miss.
            columns = given[first_label:last_label].tolist() or shown[start:end][:1].tolist()
            explanation = {}
            for column in columns:
                source = hierarchy.source_of(log_odds[place], column)
                why = ensemble.explain(scored, learner, place, source, log_odds.item(place, source))
                why.implied_by = None if source == column else names[source]
                explanation[names[column]] = why
        predictions.append(
            Prediction(
                document.id, labels[first_label:last_label], dict(scores[start:end]), number,
                document.source, unsure == 1, warming_up, explanation, document.meta, document.version,
            )
        )  # fmt: skip
        start, first_label = end, last_label
    for prediction in predictions if codes else ():
        prediction.codes = {name: codes[name] for name in prediction.labels if name in codes}
    return predictions
