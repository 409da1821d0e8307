"""Why a label got its score, from the numbers that made it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from expert_pool import matching
from expert_pool.memory.example import Example
from expert_pool.pool import table
from expert_pool.pool.pool import Pool
from expert_pool.predictions import Evidence, Explanation
from expert_pool.ripper.rules import describe_tests
from expert_pool.settings import Learner
from expert_pool.text.batch import Batch, Phraser
from expert_pool.text.phrases import EXPERT
from expert_pool.verdict import signals as s
from expert_pool.verdict.judge import Hearing, Judge

MOST_EVIDENCE = 5
_ROUNDING = 1e-5
_LEARNER_SIGNALS = {"sleeping-experts": s.EXPERTS, "rocchio": s.PLAIN, "ripper": s.RULE}


def explain(
    judge: Judge, hearing: Hearing, learner: Learner, document: int, column: int, log_odds: float
) -> Explanation:
    batch, number = hearing.batch, int(judge.numbers[column])
    first = int(batch.starts[document])
    phrases = batch.phrases[first : batch.starts[document + 1]]
    if learner == "combined":
        weights = judge.weights[:, column].tolist()
        shares = (hearing.signals[document, :, column] * judge.weights[: s.SIGNALS, column]).tolist()
        parts = {name: sum(shares[signal] for signal in signals) for name, signals in s.PARTS.items()}
        weighed = float(judge.weighed(hearing.signals[document : document + 1], judge.weights)[0, column])
        parts |= {"calibration": weighed - sum(shares), "earlier-correction": log_odds - weighed}
        parts = {name: share for name, share in parts.items() if abs(share) > _ROUNDING}
    else:
        weights, parts = (
            [float(signal == _LEARNER_SIGNALS[learner]) for signal in range(s.SIGNALS)],
            {learner: log_odds},
        )

    def weight_of(part: str) -> float:
        """A lead moves with its own score, if there are other labels to lead."""
        return sum(weights[signal] for signal in s.PARTS[part][: len(judge.numbers)])

    # log(yes / no) is shared out in proportion to what each phrase adds to yes - no.
    cells = judge.pool.weights(phrases["key"].copy(), number) * (phrases["roles"] & EXPERT)[:, None]
    votes, policy = hearing.votes[document, number], judge.pool.policy
    yes, no = votes[table.YES] + policy.prior_yes, votes[table.NO] + policy.prior_no
    exchange = np.log(yes / no) / (yes - no) if abs(yes - no) > 1e-6 * yes else 1 / yes
    pulls = weight_of("sleeping-experts") * exchange * (cells[:, table.YES] - cells[:, table.NO])
    pulls += weight_of("linear") * cells[:, table.LINEAR]
    phrases_for, phrases_against = _strongest(batch, first, pulls, 1), _strongest(batch, first, pulls, -1)
    if not judge.version or learner == "sleeping-experts":
        return Explanation(parts, phrases_for, phrases_against, [], [])

    learned, terms = judge.version.learned, matching.term_weights(judge.version.matcher, phrases, number)
    pulls = (
        weight_of("rocchio") * terms[:, matching.PLAIN]
        + weight_of("refined-rocchio") * terms[:, matching.REFINED]
    )
    fired = np.flatnonzero(hearing.fired[document] & (learned.rule_labels == number) & (learner != "rocchio"))
    rules = [
        Evidence(describe_tests(learned.rules[rule].tests), float(judge.trust.rule_weights[rule]))
        for rule in fired
    ]
    rules.sort(key=lambda rule: -rule.weight)
    return Explanation(parts, phrases_for, phrases_against, rules, _strongest(batch, first, pulls, 1))


def top_phrases(
    pool: Pool, phraser: Phraser, examples: Sequence[Example], number: int, limit: int
) -> list[Evidence]:
    """The phrases of some examples that most favour a label. The pool has only their hashes."""
    found: dict[str, float] = {}
    for _, batch in phraser.batches(examples):
        keys, places = np.unique(batch.phrases["key"], return_index=True)
        cells, pulls = pool.weights(keys, number), np.zeros(len(batch.phrases), np.float32)
        pulls[places] = cells[:, table.YES] - cells[:, table.NO]
        found |= {evidence.text: evidence.weight for evidence in _strongest(batch, 0, pulls, 1, limit)}
    return [Evidence(*pair) for pair in sorted(found.items(), key=lambda pair: -pair[1])[:limit]]


def _strongest(
    batch: Batch, first: int, pulls: NDArray[np.float32], sign: int, limit: int = MOST_EVIDENCE
) -> list[Evidence]:
    evidence = []
    for place in (-sign * pulls).argsort(kind="stable")[:limit].tolist():
        if sign * pulls[place] > 0:
            field, words = batch.spelled(first + place)
            evidence.append(Evidence(words if field is None else f"{field}: {words}", float(pulls[place])))
    return evidence
