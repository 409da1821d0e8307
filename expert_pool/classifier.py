"""What the library's users hold: a model that can also retrain itself, and be saved."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from expert_pool.examples.sample import Sample
from expert_pool.experts.meaning.space import study
from expert_pool.model import Model
from expert_pool.records import Document
from expert_pool.settings import Decision
from expert_pool.storage.archive import load_model, save_model
from expert_pool.training import train
from expert_pool.version_info import VersionInfo


class Classifier(Model):
    """Learns from each labelled document at once, and better after `retrain`. Not for two threads at once.

    >>> from expert_pool import Document
    >>> model = Classifier()
    >>> _ = model.learn([Document(title="Wheat exports rise", labels=["grain"])])
    >>> model.classify([Document(title="Wheat exports rise")])[0].labels
    ['grain']
    """

    def observe(self, documents: Iterable[Document]) -> None:
        """Take in unlabelled documents, to learn the language from at the next `retrain`.

        Any labels that they have are ignored. A random sample stays in memory, and is never saved.
        """
        self._sample.add(documents)

    def retrain(self) -> VersionInfo:
        """Train RIPPER, Rocchio, meaning and the combiner, and use them unless they are clearly worse."""
        is_new = self._sample.is_new and self.settings.uses_meaning
        version = train(self, background=study(self._sample.documents, self.settings) if is_new else None)
        version = version.numbered(self.version.info.number + 1 if self.version else 1)
        if not (version.info.comparison and version.info.comparison.clearly_worse):
            self.use(version)
            self._sample.is_new = False
        return version.info

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self.settings.seed)

    def save(self, path: str | Path) -> None:
        """Write the whole model as one file, which `load` and the `import` command read."""
        save_model(self, Path(path))

    @classmethod
    def load(cls, path: str | Path, decision: Decision | None = None) -> "Classifier":
        """Read a file that `save` or the `export` command wrote."""
        load_model(Path(path), model := cls(decision=decision))
        return model
