import shutil
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from expert_pool import DeclareLabel, Document
from expert_pool.errors import EncoderError
from expert_pool.experts.meaning.space import load_encoder
from expert_pool.storage.layout import read_root
from producers.wire import encode
from tests.stories import stories

MINILM = "Xenova/all-MiniLM-L6-v2"
NAMES = [DeclareLabel(name) for name in ("weather", "football", "medicine")]
STORM = [Document(title="Gales tonight", text="Heavy snow and storms are expected")]


@pytest.fixture
def encoder_folder(tmp_path, missing):
    try:
        load_encoder(MINILM)
    except EncoderError as error:
        missing(str(error))
    return shutil.copytree(Path(hf_hub_download(MINILM, "tokenizer.json")).parent, tmp_path / "encoder")


def test_declared_labels_are_given_and_a_background_outlasts_retrains(cli, connections, tmp_path):
    (path := tmp_path / "wire.jsonl").write_bytes(b"\n".join(map(encode, stories(300))))
    cli("learn", "--background", path)
    for label in NAMES:
        cli("labels", "declare", label.label)
    assert cli("classify", records=STORM).json()[0]["labels"] == ["weather"]
    cli("learn", records=stories(30, 500))
    info = read_root(connections.store)[1].entries[-1].info
    assert (info.documents, info.background) == (30, 300)
    assert "--encoder none" in cli("learn", "--background", path, "--encoder", "none", status=1).stderr


def test_a_sentence_encoder_from_the_hub_is_stored_with_the_model(cli, connections, encoder_folder):
    cli("learn", "--encoder", MINILM, records=NAMES)
    assert cli("classify", "--explain", records=STORM).json()[0]["labels"] == ["weather"]
    assert read_root(connections.store)[0].settings.encoder == MINILM


def test_a_machine_that_lacks_the_encoder_says_so_and_can_change_it(cli, encoder_folder, monkeypatch):
    cli("learn", "--encoder", encoder_folder, records=NAMES)
    assert cli("classify", records=STORM).json()[0]["labels"] == ["weather"]
    shutil.rmtree(encoder_folder)
    load_encoder.cache_clear()
    assert f"the encoder {encoder_folder} cannot be found" in cli("classify", records=STORM, status=1).stderr
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "expert-pool[encoder]" in cli("classify", records=STORM, status=1).stderr
    cli("learn", "--encoder", "wordllama", records=stories(3))
    assert "weather" in cli("classify", records=STORM).json()[0]["labels"]


def test_an_encoder_that_cannot_be_used_is_never_stored(cli, state, tmp_path):
    (tmp_path / "model.onnx").write_text("not a network")
    assert "cannot be used" in cli("learn", "--encoder", tmp_path, records=NAMES, status=1).stderr
    assert not state.exists()


def test_evaluate_draws_a_learning_curve_from_no_examples(cli, tmp_path):
    train, test, report = (tmp_path / name for name in ("train.jsonl", "test.jsonl", "report.html"))
    train.write_bytes(b"\n".join(map(encode, [*map(DeclareLabel, ("grain", "oil", "sport")), *stories(150)])))
    test.write_bytes(b"\n".join(map(encode, stories(60, 900))))
    options = "--train", train, "--test", test, "--background", train, "--report", report
    curve = cli("evaluate", *options, "--json").json()[0]["learning_curve"]
    assert [point["train_documents"] for point in curve] == [0, 50, 150]
    assert 0.5 < curve[0]["break_even"] <= curve[2]["break_even"] == 1
    assert "What more labels would buy" in report.read_text()
