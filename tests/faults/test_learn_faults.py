"""The `learn` command on the embedded store: killed, out of disk, and beside a live worker."""

import resource
import subprocess
from contextlib import closing

import pytest

from expert_pool import Decision
from expert_pool.storage import layout
from expert_pool.storage.snapshot import read_whole
from expert_pool.storage.sqlite_store import SqliteStore
from producers.wire import encode
from tests.faults.deployment import Deployment
from tests.processes import started
from tests.stories import at_random, stories
from tests.waiting import eventually
from worker.settings import Settings

DOCUMENTS = at_random(stories(11_000))  # Enough for three checkpoints.


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "stories.jsonl"
    path.write_bytes(b"\n".join(map(encode, DOCUMENTS)))
    return path


@pytest.fixture(scope="module")
def undisturbed(file, tmp_path_factory):
    return learn_to_the_end(file, tmp_path_factory.mktemp("undisturbed"))


def learning(file, state, **options):
    return started(
        "learn",
        file,
        "--state",
        state,
        "--lease-seconds",
        1,
        "--window-documents",
        500,
        "--keep-order",
        **options,
    )


def store_in(state):
    return closing(SqliteStore(Settings(state=state).state_file, "default"))


def learn_to_the_end(file, state):
    with learning(file, state) as process:
        assert process.wait() == 0
    with store_in(state) as store:
        model = read_whole(store, layout.TABLES).to_model(Decision())
    assert model.documents_learned == len(DOCUMENTS)
    return model.pool.digest()


def test_learn_that_is_killed_can_be_run_again(file, tmp_path, undisturbed):
    with store_in(tmp_path) as store, learning(file, tmp_path):
        eventually(lambda: layout.read_root(store)[0].summary.documents_learned, "a checkpoint")
    assert learn_to_the_end(file, tmp_path) == undisturbed


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process's files needs Linux")
def test_learn_that_runs_out_of_disk_says_so_and_can_be_run_again(file, tmp_path, undisturbed):
    with learning(file, tmp_path, stderr=subprocess.PIPE, text=True) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        message = process.communicate()[1]
    assert process.returncode == 1
    assert "free space" in message and "Traceback" not in message
    assert learn_to_the_end(file, tmp_path) == undisturbed


def test_learn_beside_a_live_worker_under_traffic(file, tmp_path):
    # With a lease that cannot run out, the command's records must go through the worker's topic.
    settings = Settings(state=tmp_path / "state", lease_seconds=600)
    with Deployment(settings, tmp_path, seed=1, roles=["learner,classifier"]) as system:
        with started("learn", file, *system.location_options) as process:
            assert process.wait() == 0
        with system.traffic.paused():
            system.traffic.labeled_ids += [document.id for document in DOCUMENTS]
            system.check()
