"""Runs the roles and listeners of one process until it is stopped, or until one of them fails."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from expert_pool.records import Document
from expert_pool.storage.lease import LEARNER, TRAINER
from expert_pool.storage.versions import describe_newest
from worker.connections import Connections
from worker.listeners.options import ListenerOptions
from worker.listeners.serving import serving
from worker.monitoring import metrics
from worker.monitoring.health import health
from worker.monitoring.progress import Waiting, waiting_for_classifier, waiting_for_learner, watch_progress
from worker.roles.classifier import CLASSIFIER, StreamClassifier
from worker.roles.learner import LearnerRole
from worker.roles.pacing import persist
from worker.roles.service import FOLLOWER, Service
from worker.roles.trainer import retrain_if_stale, run_trainer

if TYPE_CHECKING:
    from worker.listeners.listener import Listener

log = logging.getLogger(__name__)

_GRACE_SECONDS = 20  # For the roles to finish, within the 30 that process managers usually allow.
_TRIES_UNTIL_IDLE = 8
_PULSE_SECONDS = 0.25


class Worker:
    def __init__(self, connections: Connections, roles: Collection[str], stopping: threading.Event) -> None:
        self.stopping = stopping  # Set it to end `run` or `run_until_idle`.
        self.service: Service | None = None
        self.threads: dict[str, threading.Thread] = {}
        self._connections = connections
        self._roles = roles
        self._roles_stopping = threading.Event()
        self._failures: list[BaseException] = []

    def run(self, listeners: ListenerOptions) -> None:
        connections, roles_stopping = self._connections, self._roles_stopping
        _ = connections.store, connections.topics  # Opened before threads can race to do it.
        with ExitStack() as stack:
            stack.callback(self._stop_roles)  # Last, so that the listeners' labels are still learned.
            waiting: dict[str, Waiting] = {}
            if LEARNER in self._roles:
                self._start(LEARNER, partial(LearnerRole(connections).run, roles_stopping))
                waiting[LEARNER] = partial(waiting_for_learner, connections)
            if TRAINER in self._roles:
                self._start(TRAINER, partial(run_trainer, connections, roles_stopping))
            by_name: dict[str, Listener] = {}
            if CLASSIFIER in self._roles or listeners.spamd or listeners.http:
                persist(FOLLOWER, self._load_model, self.stopping)
            if service := self.service:
                self._start(FOLLOWER, partial(service.follow, roles_stopping))
                if CLASSIFIER in self._roles:
                    classifier = StreamClassifier(connections, service)
                    self._start(CLASSIFIER, partial(classifier.run, roles_stopping))
                    waiting[CLASSIFIER] = lambda: waiting_for_classifier(connections, classifier.share)
                by_name = stack.enter_context(serving(service, listeners, metrics.answered))
            watch = partial(watch_progress, waiting, connections.settings.stall_seconds, roles_stopping)
            threading.Thread(target=watch, name="progress", daemon=True).start()
            self._serve_until_stopped(by_name)
        if self._failures:
            raise self._failures[0]

    def run_until_idle(self) -> None:
        """One role after another, so that what is waiting is classified with all that was waiting."""
        connections, stopping = self._connections, self.stopping
        attempt = partial(persist, stopping=stopping, tries=_TRIES_UNTIL_IDLE)
        if LEARNER in self._roles:
            attempt(LEARNER, partial(LearnerRole(connections).run, stopping, until_idle=True))
        if TRAINER in self._roles:
            attempt(TRAINER, self._retrain_if_stale)
        if CLASSIFIER in self._roles:
            attempt(FOLLOWER, self._load_model)
        if service := self.service:
            self._start(FOLLOWER, partial(service.follow, self._roles_stopping))
            try:
                attempt(
                    CLASSIFIER, partial(StreamClassifier(connections, service).run, stopping, until_idle=True)
                )
            finally:
                self._stop_roles()
        if self._failures:
            raise self._failures[0]

    def _serve_until_stopped(self, listeners: Mapping[str, "Listener"]) -> None:
        with ExitStack() as stack:
            for name in listeners:
                stack.enter_context(health.watching(name))
            stack.enter_context(health.serving([*self.threads, *listeners]))
            while not self.stopping.wait(_PULSE_SECONDS):
                for name, listener in listeners.items():
                    listener.call_soon(partial(health.turned, name))

    def _load_model(self) -> None:
        service = Service(self._connections)
        service.classify([Document(text="Load the kernels before any client has to wait for them.")])
        service.catch_up()
        self.service = service

    def _retrain_if_stale(self) -> None:
        if catalog := retrain_if_stale(self._connections.store):
            log.info("trainer: %s", describe_newest(catalog))

    def _start(self, role: str, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                persist(role, work, self._roles_stopping)
            except BaseException as error:
                self._failures.append(error)
                self.stopping.set()

        self.threads[role] = threading.Thread(target=guarded, name=role, daemon=True)
        self.threads[role].start()

    def _stop_roles(self) -> None:
        self._roles_stopping.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for role, thread in self.threads.items():
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                log.warning("%s: did not finish in time; what it had not stored will be read again", role)
