"""Quality with few labelled documents, beside LinearSVC and a sentence encoder, and what meaning costs.

python -m benchmarks.few_labels table | harm | speed
"""

import random
from collections.abc import Callable, Sequence
from functools import cache, partial

import click
import numpy as np
from msgspec.structs import replace
from xxhash import xxh32_hexdigest

from benchmarks import corpora
from benchmarks.harness import cpu_seconds
from benchmarks.mail_accuracy import TUNING_MESSAGES, load_mail
from expert_pool import Classifier, DeclareLabel, Document, ModelSettings
from expert_pool.evaluation.metrics import break_even, label_matrix
from expert_pool.examples.sample import MOST_SAMPLED
from expert_pool.experts.meaning.space import Background, load_encoder, study
from expert_pool.features.featurizer import Featurizer
from expert_pool.training import train

CORPORA = ("reuters-modapte", "20news", "cooking", "nyt-headlines")
SIZES = (0, 50, 200, 1000)
DRAWS = 3
TESTED = 3000
MINILM = "Xenova/all-MiniLM-L6-v2"

Documents = Sequence[Document]


def label_names(documents: Documents) -> list[str]:
    return sorted({label for document in documents for label in document.labels})


def anonymous(documents: Documents) -> list[Document]:
    """With codes for labels, whose names say nothing."""
    return [replace(one, labels=[f"c{xxh32_hexdigest(x.encode())}" for x in one.labels]) for one in documents]


def some(documents: Documents, count: int, seed: int) -> list[Document]:
    return random.Random(seed).sample(documents, min(count, len(documents)))


class Task:
    """A corpus. Each draw of examples holds the smaller ones, and all share one background and one test."""

    def __init__(self, name: str) -> None:
        if name == "mail":
            mail = [message.document() for message in load_mail()]
            self.train, test = mail[:TUNING_MESSAGES], mail[TUNING_MESSAGES:]
        else:
            self.train, test = (corpus := corpora.load(name)).train, corpus.test
        self.names, self.test = label_names(self.train), some(test, TESTED, 0)
        self.truth = label_matrix(self.test, self.names)
        self.background = cache(self._background)

    def draws(self, size: int) -> list[list[Document]]:
        if size > SIZES[-1]:
            return [some(self.train, size, 0)]
        return [some(self.train, SIZES[-1], draw)[:size] for draw in range(DRAWS if size else 1)]

    def model(self, examples: Documents, encoder: str, declared: bool, background: bool) -> Classifier:
        model = Classifier(ModelSettings(encoder=encoder))
        model.learn([*map(DeclareLabel, self.names if declared else ()), *examples])
        model.use(train(model, background=self.background(encoder) if background else None))
        return model

    def scores(self, model: Classifier, names: list[str] | None = None) -> np.ndarray:
        """A label that the model lacks has the lowest score."""
        columns = {label: column for column, label in enumerate(model.labels)}
        scores = np.pad(model.scores(self.test), ((0, 0), (0, 1)), constant_values=-1)
        return scores[:, [columns.get(name, -1) for name in names or self.names]]

    def _background(self, encoder: str) -> Background:
        return study(some(self.train, MOST_SAMPLED, DRAWS), ModelSettings(encoder=encoder))


def ours(encoder: str, task: Task, examples: Documents) -> np.ndarray:
    return task.scores(task.model(examples, encoder, declared=True, background=encoder != "none"))


def linear_svc(task: Task, examples: Documents) -> np.ndarray:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    scores, truth = np.full(task.truth.shape, -np.inf), label_matrix(examples, task.names)
    if examples:
        seen, tested = ([f"{one.title} {one.text}" for one in part] for part in (examples, task.test))
        words = TfidfVectorizer(sublinear_tf=True).fit(seen)
        seen, tested = words.transform(seen), words.transform(tested)
        for column in np.flatnonzero(truth.any(0)):
            scores[:, column] = LinearSVC().fit(seen, truth[:, column]).decision_function(tested)
    return scores


def minilm_with_head(task: Task, examples: Documents) -> np.ndarray:
    """Logistic regression with the penalty that does best on the test. With no examples, cosines to names."""
    from scipy.optimize import minimize
    from scipy.special import expit

    def encoded(documents: Documents) -> np.ndarray:
        batches = Featurizer(ModelSettings()).batches(documents)
        vectors = np.vstack([load_encoder(MINILM).encode(features) for _, features in batches])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    tested = encoded(task.test)
    if not examples:
        return tested @ encoded([Document(text=name) for name in task.names]).T
    truth = label_matrix(examples, task.names)
    seen, tested = (np.pad(part, ((0, 0), (0, 1)), constant_values=3) for part in (encoded(examples), tested))
    known = truth[:, truth.any(0)]

    def scores(penalty: float) -> np.ndarray:
        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = flat.reshape(seen.shape[1], -1)
            sums, penalised = seen @ weights, np.vstack([weights[:-1], 0 * weights[-1]])
            value = (np.logaddexp(0, sums) - known * sums).sum() + penalty * (penalised**2).sum() / 2
            return value, (seen.T @ (expit(sums) - known) + penalty * penalised).ravel()

        start = np.zeros(seen.shape[1] * known.shape[1])
        weights = minimize(loss, start, method="L-BFGS-B", jac=True, options={"maxiter": 60}).x
        found = np.full(task.truth.shape, -np.inf)
        found[:, truth.any(0)] = tested @ weights.reshape(seen.shape[1], -1)
        return found

    return max(map(scores, (0.3, 0.03, 0.003)), key=lambda found: break_even(found, task.truth))


SYSTEMS: dict[str, Callable[[Task, Documents], np.ndarray]] = {
    "default": partial(ours, "wordllama"),
    "none": partial(ours, "none"),
    "linear-svc": linear_svc,
    "minilm-head": minilm_with_head,
    "minilm-encoder": partial(ours, MINILM),
}


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("systems", nargs=-1, type=click.Choice(list(SYSTEMS)))
def table(systems: Sequence[str]) -> None:
    """Break-even by corpus, given the labels' names and unlabelled documents."""
    tasks = list(map(Task, CORPORA))
    print("system, examples:", *CORPORA, "mean")
    for system in systems or SYSTEMS:
        if system.startswith("minilm"):  # Each text is encoded once, however many there are.
            load_encoder(MINILM).encode_text = cache(load_encoder(MINILM).encode_text)
        for size in SIZES:
            found, near = [], []
            for task in tasks:
                draws = [SYSTEMS[system](task, examples) for examples in task.draws(size)]
                found.append(np.mean([break_even(scores, task.truth) for scores in draws]))
                near.append(np.concatenate([task.truth[abs(scores - 0.8) < 0.05] for scores in draws]))
            print(f"{system}, {size}:", *(f"{value:.3f}" for value in (*found, np.mean(found))), flush=True)
            if system in ("default", "minilm-encoder") and size == 50:
                shares = (f"{right.sum()} of {len(right)}" for right in near)
                print("  right, of the scores from .75 to .85:", ", ".join(shares))


@main.command()
def harm() -> None:
    """Break-even with no meaning, and what meaning adds to it in each way of starting."""
    print("corpus, examples: none; names and background, declared, background, neither; codes: none, added")
    for name in (*CORPORA, "thucnews-zh", "mail"):
        task = Task(name)
        for size in (*SIZES[1:], 4000):
            none, *others, coded_none, coded = np.mean([_starts(task, draw) for draw in task.draws(size)], 0)
            gains = " ".join(f"{value - none:+.3f}" for value in others)
            print(
                f"{name}, {size}: {none:.3f}; {gains}; {coded_none:.3f} {coded - coded_none:+.3f}", flush=True
            )


def _starts(task: Task, examples: Documents) -> list[float]:
    ways = [("none", False, False), *(("wordllama", a, b) for a, b in ((1, 1), (1, 0), (0, 1), (0, 0)))]
    scores = [task.scores(task.model(examples, *way)) for way in ways]
    codes = anonymous([Document(labels=task.names)])[0].labels
    for encoder in ("none", "wordllama"):
        scores.append(task.scores(task.model(anonymous(examples), encoder, False, False), codes))
    return [break_even(found, task.truth) for found in scores]


@main.command()
def speed() -> None:
    """Microseconds of CPU to classify a document without meaning and with the table, and micro-F1."""
    for name in CORPORA:
        task = Task(name)
        for size in (200, MOST_SAMPLED):
            models = [task.model(task.draws(size)[0], one, False, False) for one in ("none", "wordllama")]
            rounds = [[cpu_seconds(partial(one.classify, task.test)) for one in models] for _ in range(9)]
            without, with_it = np.min(rounds, 0) / len(task.test) * 1e6
            given = [label_matrix(model.classify(task.test), task.names) for model in models]
            f1 = [f"{2 * (one & task.truth).sum() / (one.sum() + task.truth.sum()):.3f}" for one in given]
            state = "asleep" if models[1].version.asleep else "awake"
            print(
                f"{name}, {size}: {without:.1f} {with_it:.1f} {with_it / without - 1:+.0%} {state}; F1", *f1
            )


if __name__ == "__main__":
    main()
