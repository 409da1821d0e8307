"""Users who disagree, through a real worker's listeners and metrics."""

import pytest
from msgspec.structs import replace

from benchmarks.listening import ListeningWorker, exchange, spamd_request, tell_request, verdict_in
from producers.mail import read_message
from tests.scraping import value_of
from tests.stories import TOPICS, stories
from tests.waiting import eventually
from worker.local.server import free_port

AWKWARD_USER = 'a"} 1 \\n{{x}}'


def mail(story, sender=None):
    return f"From: {sender or story.id}@example.org\nSubject: Hello\n\n{story.text}\n".encode()


def about(topic, count, start):
    return [story for story in stories(3 * count, start) if story.labels == [topic]]


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    """Stories about oil are spam."""
    metrics = free_port()
    options = ["--role=learner", "--label-wait-seconds=55", f"--metrics={metrics}"]
    with ListeningWorker(tmp_path_factory.mktemp("worker"), options) as worker:
        worker.metrics_port = metrics
        worker.learn(
            [replace(read_message(mail(s)), labels=["spam"] * (s.labels == ["oil"])) for s in stories(300)]
        )
        yield worker


def ask(worker, verb, message, user):
    return exchange(worker.port, spamd_request(verb, message, f"User: {user}"))


def is_marked(worker, message, user):
    return verdict_in(ask(worker, "CHECK", message, user))[1]


def tell(worker, message, is_spam, user):
    assert b"DidSet" in exchange(worker.port, tell_request(message, is_spam, f"User: {user}"))


def test_a_junked_newsletter_is_marked_for_that_user_alone_until_undone(worker):
    first, later = (mail(story, "newsletter") for story in about("sport", 2, 1000))
    for number in range(5):
        tell(worker, first, False, f"reader{number}")
    tell(worker, first, True, "junker")
    assert [is_marked(worker, later, user) for user in ("junker", "reader0", "nobody")] == [
        True,
        False,
        False,
    ]
    assert b"own-label" in ask(worker, "REPORT", later, "junker")
    assert worker.post("/classify?user=junker", read_message(later))["labels"] == ["spam"]
    assert worker.post("/classify", read_message(later))["labels"] == []

    assert worker.post("/undo", {"teacher": "junker"})["outcomes"] == ["applied"]
    assert not is_marked(worker, later, "junker")
    assert worker.post("/undo", {"teacher": "junker"})["outcomes"] == ["unknown_id"]


def test_the_metrics_name_a_user_who_disagrees_and_count_marked_mail(worker):
    def disputed():
        return value_of(worker.metrics_port, "teacher_disputed_labels", teacher=AWKWARD_USER)

    for story in about("oil", 15, 2000):
        blatant = replace(story, text=TOPICS["oil"])
        tell(worker, mail(blatant), False, AWKWARD_USER)
    assert eventually(disputed, "the metric", seconds=30) >= 10

    later = stories(90, 3000)
    marked = [is_marked(worker, mail(story), "nobody") for story in later]
    assert marked == [story.labels == ["oil"] for story in later]
    share = eventually(lambda: value_of(worker.metrics_port, "tagged_ratio", period="usual"))
    assert share == pytest.approx(1 / 3, abs=0.05)

    worker.post("/undo", {"teacher": AWKWARD_USER})
    eventually(lambda: disputed() is None)
