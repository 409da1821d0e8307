"""The trainer: retrains rules and prototypes from the stored window, and publishes them as a version."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from expert_pool.errors import EncoderError, ExpertPoolError, UnavailableError
from expert_pool.records import Document
from expert_pool.storage import layout
from expert_pool.storage.layout import Catalog, Head
from expert_pool.storage.lease import TRAINER, Lease
from expert_pool.storage.snapshot import read_without_pool
from expert_pool.storage.store import Store
from expert_pool.storage.versions import changes_untrained, describe_newest, publish, read_version
from worker.allocator import limit_retained_memory
from worker.connections import Connections
from worker.monitoring.health import health
from worker.roles.sampling import TopicWatch, sample_topic, with_newest_background
from worker.settings import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
# A model is grown up at this many times --retrain-documents. Until then it retrains sooner in proportion.
_GROWN_UP = 5
_SOONEST = 0.01
_NICENESS = 10
_MEMORY_ADVICE = "give it more, or lower --window-documents or --window-megabytes"


def run_trainer(connections: Connections, stopping: threading.Event) -> None:
    store, settings = connections.store, connections.settings
    with Lease(store, TRAINER, settings.lease_seconds) as lease:
        while not lease.try_to_take():
            health.turned(TRAINER)
            if stopping.wait(_POLL_SECONDS):
                return
        watch = TopicWatch(connections)
        while not stopping.wait(_POLL_SECONDS):
            health.turned(TRAINER)
            lease.check()
            (head, catalog), now = layout.read_root(store), time.time()
            if (samples := watch.is_due(head, catalog, now)) or is_due(head, catalog, settings, now):
                _retrain_apart(settings, stopping, samples)


def is_due(head: Head, catalog: Catalog, settings: Settings, now: float) -> bool:
    changes = changes_untrained(head, catalog)
    if catalog.entries and head.uses_meaning:
        changes += with_newest_background(catalog) != catalog.entries[-1]
    if changes <= 0 or not catalog.entries:
        return changes > 0
    newest = catalog.entries[-1].info
    age = now - newest.trained_at
    share = min(max(newest.documents / (_GROWN_UP * settings.retrain_documents), _SOONEST), 1)
    has_rested = age >= newest.seconds  # However fast labels come, leave the core free half of the time.
    return has_rested and (
        changes >= share * settings.retrain_documents or age >= share * settings.retrain_seconds
    )


def retrain_if_stale(store: Store, unlabeled: Sequence[Document] = ()) -> Catalog | None:
    return retrain(store, unlabeled) if unlabeled or changes_untrained(*layout.read_root(store)) > 0 else None


def retrain(store: Store, unlabeled: Sequence[Document] = ()) -> Catalog:
    # Only the retraining process need load numba.
    from expert_pool.experts.meaning.expert import background_in
    from expert_pool.experts.meaning.space import study
    from expert_pool.training import train

    head, catalog = layout.read_root(store)
    # The revision is read before the window, so that what the scan misses brings on another retrain.
    revision = head.summary.revision
    try:
        model = read_without_pool(store, ["window", "concepts"])
        if live := catalog.find(catalog.live):
            with suppress(EncoderError):  # A retrain is the way out of an encoder that has gone.
                model.use(read_version(store, live))
        background = study(unlabeled, model.settings) if unlabeled and model.settings.uses_meaning else None
        del unlabeled  # Its text would add to the peak of training.
        if (
            not background
            and (holder := with_newest_background(catalog))
            and (holder != live or not model.version)
        ):
            background = background_in(read_version(store, holder).experts)
        return publish(store, train(model, background=background), revision, model.settings)
    except MemoryError:
        raise ExpertPoolError(f"there is too little memory to retrain: {_MEMORY_ADVICE}") from None


def _retrain_apart(settings: Settings, stopping: threading.Event, samples: bool = False) -> None:
    """A process of its own keeps a retrain off the other roles' GIL, and gives its memory back."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(
        target=_retrain_and_report, args=(settings, samples, theirs), name="trainer", daemon=True
    )
    with theirs:
        try:
            process.start()
        except OSError as error:
            raise UnavailableError(f"the retraining process cannot start: {error.strerror}") from error
    try:
        while not ours.poll(_POLL_SECONDS):
            health.turned(TRAINER)
            if stopping.is_set():
                return
        result = ours.recv()
    except (EOFError, ConnectionError):
        process.join()
        raise UnavailableError(
            f"the retraining process ended with status {process.exitcode}."
            f" If it ran out of memory, {_MEMORY_ADVICE}"
        ) from None
    finally:
        process.kill()
        process.join()
        ours.close()
    if isinstance(result, str):
        raise UnavailableError(f"retraining failed: {result}")
    log.log(
        logging.WARNING if result.entries[-1].held_back else logging.INFO,
        "trainer: %s",
        describe_newest(result),
    )


def _retrain_and_report(settings: Settings, samples: bool, parent: Connection) -> None:
    def end_with_parent() -> None:
        parent.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    limit_retained_memory()
    result: Catalog | str
    try:
        threading.Thread(target=end_with_parent, daemon=True).start()
        os.nice(_NICENESS)
        with Connections(settings) as connections:
            result = retrain(connections.store, sample_topic(connections) if samples else ())
    except ExpertPoolError as error:
        result = str(error)
    except Exception as error:
        # Left alone it would print a traceback among the logs. Its own words may quote a document.
        place = traceback.extract_tb(error.__traceback__)[-1]
        result = f"{type(error).__name__} in {place.name}, at {place.filename}:{place.lineno}"
    parent.send(result)
