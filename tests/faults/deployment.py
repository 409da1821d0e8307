"""Worker processes under steady traffic: two learners, a trainer and some classifiers."""

import os
import random
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from expert_pool import ModelSettings
from expert_pool.storage import layout
from tests.faults.audit import Audit, BrokenGuarantee, require
from tests.faults.traffic import Traffic
from tests.waiting import PATIENCE_SECONDS, eventually
from worker.connections import Connections
from worker.positions import group_lag, learner_lag

SESSION_SECONDS = 3
# Bounds low enough for a run to reach them.
BOUNDS = {"pool_megabytes": 1, "window_documents": 500}
ENOUGH_TO_FILL = 1500
ROOT = Path(__file__).parents[2]
_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("EXPERT_POOL_")}


class Deployment:
    def __init__(self, settings, folder, seed, program=("-m", "worker"), roles=None):
        self.random = random.Random(seed)
        self.workers = {}  # Process, to its role.
        self.settings = settings
        self.folder = folder
        self.has_lost_labels = False  # Whether the broker has lost some that were learned.
        self._seed = seed
        self._program = program
        self._roles = roles or ["learner", "learner", "trainer", "classifier", "classifier"]
        self._stack = ExitStack()

    def __enter__(self):
        with ExitStack() as stack:
            self.connections = connections = stack.enter_context(Connections(self.settings))
            self.store, self.topics, self.names = connections.store, connections.topics, connections.names
            names = self.names
            connections.ensure(names.labeled, names.unlabeled, names.predictions, names.dead_letters)
            self.audit = Audit(connections, ModelSettings(**BOUNDS))
            self.traffic = stack.enter_context(Traffic(self.topics, names, self._seed))
            self.traffic.send_labeled(ENOUGH_TO_FILL)
            stack.callback(self._kill_all)
            for role in self._roles:
                self.start(role)
            self.check_labels()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def location_options(self):
        settings = self.settings
        options = {"state": settings.state, "model": settings.model, "redis": settings.redis}
        if settings.kafka:
            options |= {"kafka": settings.kafka, "kafka_session_seconds": SESSION_SECONDS}
        return as_options(options | BOUNDS)

    def start(self, role):
        command = [sys.executable, *self._program, "run", "--role", role, *self.location_options]
        command += as_options({"lease_seconds": self.settings.lease_seconds, "retrain_seconds": 1000})
        with (self.folder / f"{role}.log").open("ab") as log:
            process = subprocess.Popen(command, cwd=ROOT, env=_ENVIRONMENT, stderr=log)
        self.workers[process] = role
        return process

    def command(self, *words):
        place = {name: getattr(self.settings, name) for name in ("state", "model", "redis", "kafka")}
        command = [sys.executable, "-m", "worker", *words, *as_options(place)]
        subprocess.run(command, cwd=ROOT, env=_ENVIRONMENT, check=True)

    def kill(self, process):
        process.kill()
        process.wait()
        return self.workers.pop(process)

    def stop(self, process):
        process.terminate()
        status = process.wait(PATIENCE_SECONDS)
        # Before it has set up its handler it has no work in hand either.
        require(status in (0, -signal.SIGTERM), f"SIGTERM gave status {status}")
        return self.workers.pop(process)

    def of_role(self, role):
        return [process for process, its_role in self.workers.items() if its_role == role]

    def holder(self, role, other_than=None):
        """The live process that has a role's lease."""

        def find():
            owner = self.store.holder(role) or ""
            return next(
                (p for p in self.of_role(role) if f":{p.pid}:" in owner and p is not other_than), None
            )

        return self.wait(find, f"a {role}")

    def head(self):
        return eventually(lambda: layout.read_root(self.store)[0])

    def await_checkpoint(self):
        before = self.head().token
        self.wait(lambda: self.head().token != before, "a checkpoint")

    def await_predictions(self):
        """Until documents that are sent now have been answered. Returns the scores of each."""
        ids = {document.id for document in self.traffic.send_unlabeled(20)}
        self.wait(lambda: ids <= self.audit.read_predictions().keys(), "predictions")
        return [self.audit.predictions[each] for each in ids]

    def wait(self, attempt, what):
        def attempt_while_alive():
            for process, role in self.workers.items():
                if process.poll() is not None:
                    log = (self.folder / f"{role}.log").read_text()[-2000:]
                    raise BrokenGuarantee(f"a {role} ended with status {process.returncode}:\n{log}")
            return attempt()

        return eventually(attempt_while_alive, f"{what} (the logs are in {self.folder})")

    def check(self):
        """Let the workers catch up, unaided, and hold them to every guarantee."""
        with self.traffic.paused():
            self.check_labels()
            group = self.settings.classifier_group
            self.wait(lambda: not group_lag(self.topics, self.names.unlabeled, group), "the classifiers")
            self.audit.check_answers(self.traffic.unlabeled_ids)
            self.wait(
                lambda: self.audit.classifiers_agree_with_store(self.traffic.send_unlabeled(30)),
                "the classifiers to use the stored model",
            )

    def check_labels(self):
        with self.traffic.paused():
            self.wait(
                lambda: not learner_lag(self.topics, self.names.labeled, self.head().topic), "the learner"
            )
            self.audit.check_labels(self.traffic.labeled_ids)

    def _kill_all(self):
        for process in list(self.workers):
            self.kill(process)


def as_options(values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]
