"""The wire format's examples, run against a real Kafka."""

import json
import re
from contextlib import closing
from email.message import EmailMessage
from pathlib import Path
from subprocess import PIPE

import pytest
from kafka import KafkaAdminClient

from producers.mail import read_message
from producers.wire import Decoder
from tests.processes import started

PAGE = (Path(__file__).parents[2] / "docs" / "wire-format.md").read_text(encoding="utf-8")


def test_each_instruction_is_one():
    examples = re.findall(r'`(\{"type".*?\})`', PAGE)
    kinds = [Decoder().decode(example.encode()).__struct_config__.tag for example in examples]
    assert kinds == [
        "forget",
        "undo",
        "rebuild",
        "rename_label",
        "retire_label",
        "declare_label",
        "define_label",
        "merge_label",
    ]


@pytest.fixture
def command(kafka_hosts, model_name, tmp_path):
    def run(*words, status=0):
        common = ["--kafka", kafka_hosts, "--state", tmp_path, "--model", model_name]
        with started(*words, *common, stdout=PIPE, stderr=PIPE, text=True) as process:
            output, errors = process.communicate()
        assert process.returncode == status, errors
        return errors if status else [json.loads(line) for line in output.splitlines()]

    return run


def test_each_kind_of_record_gets_its_prediction(command, kafka_hosts, model_name, tmp_path):
    message = EmailMessage()
    message["Subject"] = "Photos"
    message.set_content("many words\n" * 200_000)
    message.add_attachment(bytes(25_000_000), "image", "jpeg", filename="a.jpg")
    (tmp_path / "large.eml").write_bytes(message.as_bytes())
    (tmp_path / "a.csv").write_text("text,label\nCrude rose,oil\n")
    command("send", tmp_path / "large.eml", tmp_path / "a.csv")

    example = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    names = {}
    exec(example.replace("127.0.0.1:9092", kafka_hosts).replace(".default.", f".{model_name}."), names)
    raw_mail = b"Subject: Raw\r\n\r\nWheat\r\n"
    with closing(names["producer"]) as producer:
        for value in (b'{"key": 3, "story": {"body": "Wheat"}}', raw_mail):
            producer.send(f"expert-pool.{model_name}.unlabeled", value).get()

    command("run", "--until-idle", "--topic-id-field", "key", "--topic-text-field", "story.body")
    predictions = {prediction["id"]: prediction for prediction in command("tail", "--until-idle")}
    assert predictions.keys() == {"2", "3", read_message(raw_mail).id, read_message(message.as_bytes()).id}
    assert predictions["2"]["scores"].keys() == {"grain", "oil"}


def test_send_fails_when_the_broker_refuses_a_record(command, kafka_hosts, model_name, tmp_path):
    topic = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "200"}}
    with closing(KafkaAdminClient(bootstrap_servers=kafka_hosts)) as admin:
        admin.create_topics({model_name: topic}, wait_for_metadata=True)
    (tmp_path / "a.txt").write_text(PAGE)
    assert "sent to" not in (
        errors := command("send", tmp_path / "a.txt", "--unlabeled-topic", model_name, status=1)
    )
    assert "large" in errors.lower()
