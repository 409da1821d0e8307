"""Format 1's state, rows and versions as format 2 has them. Its pages and segments need no change.

They are converted as they are read, and a learner's first checkpoint stores the result in one step. So until
that step the store is wholly in format 1, and a crash loses nothing. Kept versions stay as they were written.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import msgpack

from expert_pool.ensemble.version import Calibration, CombinerFit, ModelVersion, decode, encode
from expert_pool.examples.replay import Replay
from expert_pool.examples.store import ExamplesState
from expert_pool.examples.taxonomy import Label, Taxonomy
from expert_pool.experts.phrases.expert import PoolState
from expert_pool.experts.ripper.expert import RuleSets
from expert_pool.experts.ripper.rules import Rule
from expert_pool.experts.rocchio.expert import Prototypes
from expert_pool.experts.rocchio.scoring import CELL
from expert_pool.model import State
from expert_pool.version_info import VersionInfo

_SIGNALS = (
    *("sleeping-experts", "rocchio", "refined-rocchio"),
    *("sleeping-experts lead", "rocchio lead", "refined-rocchio lead"),
    *("linear", "ripper", "label-name", "baseline"),
)
_LONE_LEAD = 0.89  # A lone label's lead was a damped form of its log-odds: on mail, this share of them.


def upgrade_state(data: bytes) -> bytes:
    old = msgpack.decode(data)
    if "memory" not in old:
        return data
    (names, counts, since, numbers, edits), _, *counters = old["memory"]
    labels = {
        number: Label(name, since[number], bool(since[number] or not counts[number]), counts[number])
        for number, name in enumerate(names)
        if name is not None
    }
    in_use = {label.name: number for number, label in labels.items()}
    former = {name: number for name, number in numbers.items() if name not in in_use}
    examples = ExamplesState(Taxonomy(labels, in_use, former, len(names), edits), Replay(), *counters)
    generation, *clock, (_, positives, skipped) = old["pool"]
    history = list(zip(range(len(positives)), positives, skipped, strict=True))
    pool = PoolState(generation, clock, history)
    # From 8 to 16 nats of evidence against the version moved a label's weights as shrinkage now does.
    packed, _, trained_at = old["trust"]
    evidence = np.append(np.frombuffer(packed, "<f4"), np.zeros(len(names), np.float32))
    shrinkage = trained_at, (evidence[: len(names)] / 8 - 1).clip(0, 1)
    return encode(State(old["settings"], examples, {"sleeping-experts": pool}, shrinkage, old["outcomes"]))


def upgrade_rows(table: str, rows: Mapping[bytes, bytes | None]) -> dict[bytes, bytes | None]:
    """Each kind of row listed its labels third, with `~label` for a no. Those now come last."""
    upgraded = dict(rows)
    for key, packed in rows.items():
        if packed is not None:
            row = msgpack.decode(packed)
            row[2], no = (
                [label for label in row[2] if label >= 0],
                sorted(~label for label in row[2] if label < 0),
            )
            if no or table == "corrections":
                upgraded[key] = msgpack.encode([*row, no])
    return upgraded


def upgrade_version(data: bytes) -> ModelVersion:
    info, learned, fit = decode(data, tuple[VersionInfo, dict[str, Any], dict[str, Any]])
    rules, threshold = msgspec.convert(learned.pop("rules"), list[Rule]), fit.pop("threshold")
    old = decode(encode(learned | fit), dict[str, np.ndarray])

    # Each term had a header, of its length and idf, and then its cells. The first was for unknown words.
    rows, floats = old["term_rows"].astype(np.int64), old["cells"]
    lengths = floats[rows, 0].astype(np.int64)
    places = np.arange(lengths.sum()) + (rows + 1 - (lengths.cumsum() - lengths)).repeat(lengths)
    cells = floats[places].view(CELL).ravel()
    cells["label"] = floats[places, 0]
    by_term = old["term_keys"], floats[rows, 1], lengths.astype(np.uint32), cells.view(np.uint8)
    prototypes = Prototypes(*by_term, float(floats[0, 1]), old["biases"], old["rocchio_thresholds"])

    tested = np.flatnonzero(old["term_tests"])
    keys = old["term_keys"][tested[old["term_tests"][tested].argsort()]]
    tests = [own.tolist() for own in np.split(old["rule_tests"], old["rule_starts"][1:])[:-1]]
    experts = {"rocchio": prototypes, "ripper": RuleSets(keys, tests, old["rule_labels"], rules)}

    weights = dict(zip(_SIGNALS, old["coefficients"], strict=False))
    if old["trained"].sum() == 1:
        weights["sleeping-experts lead"] *= _LONE_LEAD
        del weights["rocchio lead"], weights["refined-rocchio lead"]
    knees, bends = map(tuple, old["coefficients"][len(_SIGNALS) :, 0].reshape(2, 2).tolist())
    combiner = CombinerFit({name: tuple(pair.tolist()) for name, pair in weights.items()}, knees, bends)
    calibration = Calibration(threshold, old["labels"], old["probabilities"], old["right"])
    labels = np.where(old["trained"], np.arange(len(old["trained"])), -1)
    return ModelVersion(info, labels, old["log_priors"], experts, combiner, calibration)
