"""A batch's verdicts as the predictions that users read."""

from collections.abc import Sequence

from expert_pool.predictions import Prediction
from expert_pool.records import Document
from expert_pool.settings import Decision, Learner
from expert_pool.text.batch import Batch
from expert_pool.verdict.explanations import explain
from expert_pool.verdict.judge import Judge
from expert_pool.verdict.selection import select


def predict(
    judge: Judge,
    decision: Decision,
    documents: Sequence[Document],
    batch: Batch,
    learner: Learner,
    all_scores: bool,
    explained: bool,
    warming_up: str | None,
) -> list[Prediction]:
    hearing = judge.hear(batch)
    log_odds = judge.log_odds(hearing, learner)
    chosen = select(log_odds, judge.cuts(decision, learner), decision.exclusive, all_scores)
    scores = list(zip(judge.names[chosen.shown].tolist(), chosen.probabilities.tolist(), strict=True))
    labels, number = judge.names[chosen.given].tolist(), judge.version.info.number if judge.version else 0
    predictions, start, first_label = [], 0, 0
    for place, (document, end, last_label, unsure) in enumerate(
        zip(documents, *chosen.ends.tolist(), chosen.unsure.tolist(), strict=True)
    ):
        explanation = None
        if explained:  # The labels given or, failing that, the nearest miss.
            columns = chosen.given[first_label:last_label].tolist() or chosen.shown[start:end][:1].tolist()
            explanation = {
                judge.names[column]: explain(
                    judge, hearing, learner, place, column, float(log_odds[place, column])
                )
                for column in columns
            }
        predictions.append(
            Prediction(
                document.id, labels[first_label:last_label], dict(scores[start:end]), number,
                document.source, unsure, warming_up, explanation, document.meta,
            )
        )  # fmt: skip
        start, first_label = end, last_label
    return predictions
