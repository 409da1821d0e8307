"""Other classifiers, each given raw text through its quickest way in, on one thread."""

import re
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool import Document
from expert_pool.evaluation.metrics import label_matrix

Scores = NDArray[np.floating]

# One table look-up lowers ASCII and turns punctuation into spaces, which is all that these peers need.
_SEPARATORS = (string.punctuation + "\n\r\t").encode()
_PLAIN = bytes.maketrans(
    _SEPARATORS + string.ascii_uppercase.encode(), b" " * len(_SEPARATORS) + string.ascii_lowercase.encode()
)
_HAN = re.compile("([\u4e00-\u9fff])")


def words(document: Document) -> str:
    text = f"{document.title} {document.text}"
    if document.fields:
        text = " ".join([text, *document.fields.values()])
    text = text.encode(errors="replace").translate(_PLAIN).decode()
    return text if text.isascii() else " ".join(_HAN.split(text))


class VowpalWabbit:
    def __init__(
        self,
        labels: Sequence[str],
        folder: Path,
        options: str,
        reduction: str = "multilabel_oaa",
        passes: int = 1,
    ) -> None:
        self._passes = passes
        self._numbers = {label: number for number, label in enumerate(labels)}
        # It skips a line with no label, so one more stands for none. A lone label needs no reduction.
        self._options = f"--{reduction} {len(labels) + 1} {options}" if len(labels) > 1 else options
        self._folder = folder
        self._workspace: Any = None

    def learn(self, documents: Sequence[Document]) -> None:
        lines = [self._line(document) for document in documents]
        self._workspace = self._open(self._options)
        for line in lines * self._passes:
            self._workspace.learn(line)

    def learn_from_file(self, documents: Sequence[Document]) -> None:
        """With its own parser, and no Python for each document but writing the file."""
        self._open(f"{self._options} -d {self._write(documents)}").finish()

    def classify(self, documents: Sequence[Document]) -> list[Any]:
        return [self._workspace.predict(f"| {words(document)}") for document in documents]

    def classify_from_file(self, documents: Sequence[Document]) -> None:
        files = f"-i {self._folder}/model -d {self._write(documents)} -p {self._folder}/out"
        self._open(f"{self._options} -t {files}").finish()

    def save(self) -> int:
        self._workspace.save(str(self._folder / "model"))
        return (self._folder / "model").stat().st_size

    def scores(self, documents: Sequence[Document]) -> Scores:
        """Needs `--probabilities`, which it appends to those of the example it reuses: so start afresh."""
        self.save()
        self._workspace = self._open(f"{self._options} -t -i {self._folder}/model")
        return np.array([scores[-len(self._numbers) - 1 : -1] for scores in self.classify(documents)])

    def _line(self, document: Document) -> str:
        if len(self._numbers) == 1:
            return f"{1 if document.labels else -1} | {words(document)}"
        # It misses labels that are out of order.
        numbers = sorted(self._numbers[label] for label in document.labels or ()) or [len(self._numbers)]
        return f"{','.join(map(str, numbers))} | {words(document)}"

    def _write(self, documents: Sequence[Document]) -> Path:
        (self._folder / "lines").write_text("\n".join(map(self._line, documents)), "utf-8")
        return self._folder / "lines"

    @staticmethod
    def _open(options: str) -> Any:
        from vowpalwabbit import Workspace

        return Workspace(f"--quiet {options}")


class FastText:
    def __init__(self, labels: Sequence[str], folder: Path, **options: Any) -> None:
        self._numbers = {label: number for number, label in enumerate(labels)}
        self._options = {
            "dim": 50,
            "epoch": 25,
            "lr": 1.0,
            "loss": "ova",
            "thread": 1,
            "verbose": 0,
        } | options
        self._folder = folder
        self._model: Any = None

    def learn(self, documents: Sequence[Document]) -> None:
        from fasttext import train_supervised

        (self._folder / "lines").write_text("\n".join(map(self._line, documents)), "utf-8")
        self._model = train_supervised(str(self._folder / "lines"), **self._options)

    def classify(self, documents: Sequence[Document]) -> Any:
        return self._model.predict([words(document) for document in documents], k=-1, threshold=0.5)

    def save(self) -> int:
        self._model.save_model(str(self._folder / "fasttext"))
        return (self._folder / "fasttext").stat().st_size

    def scores(self, documents: Sequence[Document]) -> Scores:
        scores = np.zeros((len(documents), len(self._numbers) + 1))  # The last stands for no label.
        for row, document in zip(scores, documents, strict=True):
            # One at a time, since for a list it gives each label the first one's probability.
            for chance, name in self._model.f.predict(f"{words(document)}\n", -1, 0.005, "strict"):
                row[int(name.removeprefix("__label__"))] = chance
        return scores[:, :-1]

    def _line(self, document: Document) -> str:
        numbers = [self._numbers[label] for label in document.labels or ()] or [len(self._numbers)]
        return "".join(f"__label__{number} " for number in numbers) + words(document)


class LinearSvc:
    """scikit-learn's tf-idf and a linear SVM for each label."""

    def __init__(self, labels: Sequence[str], pairs: bool = False) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._labels = labels
        self._vectorizer = TfidfVectorizer(
            token_pattern=r"\S+", lowercase=False, sublinear_tf=True, ngram_range=(1, 1 + pairs)
        )

    def learn(self, documents: Sequence[Document]) -> None:
        from sklearn.svm import LinearSVC

        vectors = self._vectorizer.fit_transform(map(words, documents))
        self._weights = np.zeros((vectors.shape[1], len(self._labels)), np.float32)
        self._biases = np.full(len(self._labels), -2.0)
        for label, truth in enumerate(label_matrix(documents, self._labels).T):
            if 0 < truth.sum() < len(truth):
                fitted = LinearSVC(dual=True).fit(vectors, truth)
                self._weights[:, label], self._biases[label] = fitted.coef_[0], fitted.intercept_[0]

    def scores(self, documents: Sequence[Document]) -> Scores:
        return (
            self._vectorizer.transform(map(words, documents)).astype(np.float32) @ self._weights
            + self._biases
        )


class River:
    """Bag of words and a logistic regression for each label."""

    def __init__(self, labels: Sequence[str]) -> None:
        from river import feature_extraction, linear_model

        self._bag = feature_extraction.BagOfWords(tokenizer=str.split, lowercase=False, strip_accents=False)
        self._models = {label: linear_model.LogisticRegression() for label in labels}

    def learn(self, documents: Sequence[Document]) -> None:
        for document in documents:
            bag = self._bag.transform_one(words(document))
            for label, model in self._models.items():
                model.learn_one(bag, label in (document.labels or ()))

    def classify(self, documents: Sequence[Document]) -> list[list[str]]:
        bags = (self._bag.transform_one(words(document)) for document in documents)
        return [[label for label, model in self._models.items() if model.predict_one(bag)] for bag in bags]


def labels_of(documents: Sequence[Document]) -> list[str]:
    return sorted({label for document in documents for label in document.labels or ()})
