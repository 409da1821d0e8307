"""What the library's users hold: a model that can also retrain itself, and be saved."""

from pathlib import Path

from expert_pool.model import Model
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

    def retrain(self) -> VersionInfo:
        """Train RIPPER, Rocchio and the combiner, and use them unless clearly worse than the last."""
        version = train(self).numbered(self.version.info.number + 1 if self.version else 1)
        if not (version.info.comparison and version.info.comparison.clearly_worse):
            self.use(version)
        return version.info

    def save(self, path: str | Path) -> None:
        """Write the whole model as one file, which `load` and the `import` command read."""
        save_model(self, Path(path))

    @classmethod
    def load(cls, path: str | Path, decision: Decision | None = None) -> "Classifier":
        """Read a file that `save` or the `export` command wrote."""
        load_model(Path(path), model := cls(decision=decision))
        return model
