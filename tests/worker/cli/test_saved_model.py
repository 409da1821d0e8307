import json

from expert_pool import Classifier
from producers.wire import encode
from tests.stories import stories


def test_a_model_moves_from_a_program_to_a_store_and_back(cli, tmp_path):
    model, documents = Classifier(), stories(9, 900, labeled=False)
    model.learn(stories(60))
    model.retrain()
    model.save(tmp_path / "saved")
    (tmp_path / "new.jsonl").write_bytes(b"\n".join(map(encode, documents)))

    cli("import", tmp_path / "saved")
    stored = [
        json.loads(line)["scores"] for line in cli("classify", tmp_path / "new.jsonl").stdout.splitlines()
    ]
    assert stored == [prediction.scores for prediction in model.classify(documents)]

    cli("export", tmp_path / "exported")
    loaded = Classifier.load(tmp_path / "exported")
    assert loaded.learn(stories(30, 50)) == model.learn(stories(30, 50))
    assert (loaded.pool.digest(), loaded.classify(documents)) == (
        model.pool.digest(),
        model.classify(documents),
    )
