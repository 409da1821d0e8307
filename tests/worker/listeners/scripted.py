"""Real listeners in front of a service whose answers, delays and failures the test chooses."""

import socket
from contextlib import contextmanager
from types import SimpleNamespace

from benchmarks.listening import exchange, read_to_end
from expert_pool import Outcome, Prediction
from worker.listeners.options import ListenerOptions
from worker.listeners.serving import serving
from worker.monitoring.tagging import TaggingCounter

SPAM = b"From: shop@example.com\nSubject: pills\n\nCheap pills\n"
GOOD = b"From: desk@example.org\nSubject: minutes\n\nThe minutes are attached\n"


class ScriptedService:
    """Takes any text with "pills" in it for spam."""

    def __init__(self):
        self.label_counts = {"spam": 50}
        self.documents_learned = 100
        self.explanation = None
        self.outcome = Outcome.LEARNED  # None for a learner that is behind.
        self.before_submit = self.before_classify = lambda: None
        self.submitted = []
        self.questions = []
        self.tagging = TaggingCounter()

    def classify(self, documents, **question):
        self.before_classify()
        self.questions.append(question)
        explanation = {"spam": self.explanation} if question["explain"] and self.explanation else None
        return [
            Prediction(d.id, ["spam"], {"spam": 1 - 1e-6}, 0, explanation=explanation)
            if "pills" in d.text
            else Prediction(d.id, [], {"spam": 0.01}, 0, explanation=explanation)
            for d in documents
        ]

    def submit(self, records, wait_seconds):
        self.before_submit()
        self.submitted += records
        outcomes = [self.outcome] * len(records) if self.outcome else []
        return SimpleNamespace(visible=self.outcome is not None, outcomes=outcomes)

    def status(self):
        return {"documents_learned": self.documents_learned}


class Served:
    def __init__(self, service, address, events):
        self.service, self.address, self.port, self.events = service, address, address.port, events

    def ask(self, request):
        return exchange(self.port, request)

    def connect(self, start=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=20)
        connection.sendall(start)
        return connection

    def stall(self, start):
        """Send the start of a request, and then only listen."""
        with self.connect(start) as connection:
            return read_to_end(connection)


@contextmanager
def served(name, address="0", **options):
    service, events = ScriptedService(), []
    with serving(service, ListenerOptions(**{name: address}, **options), events.append) as listeners:
        yield Served(service, listeners[name].address, events)


def raising(error):
    def fail():
        raise error

    return fail
