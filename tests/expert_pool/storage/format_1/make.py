"""Writes the stored model that every later release must still open. Never run it once format 1 is out.

python -m tests.expert_pool.storage.format_1.make
"""

import json
import lzma
import tempfile
from pathlib import Path

import msgspec

from expert_pool import Decision, Document, Forget
from expert_pool.storage.archive import export_model
from expert_pool.storage.follower import Follower
from expert_pool.storage.sqlite_store import SqliteStore
from expert_pool.storage.versions import publish
from tests.expert_pool.storage.writing import writing
from tests.stories import stories

HERE = Path(__file__).parent


def main():
    with tempfile.TemporaryDirectory() as folder:
        state, export = Path(folder, "state.sqlite"), Path(folder, "model.export")
        store = SqliteStore(state, "default")
        with writing(store) as writer:
            writer.learn(stories(45))
            publish(store, writer.model.train(), writer.model.revision, writer.model.settings)
            writer.learn([Document(id="story-3", add_labels=["oil"]), Forget(id="story-4"), *stories(5, 45)])
        export_model(store, export)
        model = Follower(store, Decision()).model
        store.close()
        for file in (state, export):
            (HERE / f"{file.name}.xz").write_bytes(lzma.compress(file.read_bytes()))
    probes = stories(3, 900, labeled=False)
    expected = {
        "pool_digest": model.pool.digest(),
        "documents_learned": model.documents_learned,
        "learned": msgspec.to_builtins(stories(1)[0]),
        "probes": msgspec.to_builtins(probes),
        "scores": [prediction.scores for prediction in model.classify(probes, all_scores=True)],
    }
    (HERE / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    main()
