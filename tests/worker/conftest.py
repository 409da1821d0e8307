import json
import threading
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from producers.wire import encode
from tests.waiting import eventually
from worker.cli import main
from worker.connections import Connections
from worker.listeners.options import ListenerOptions
from worker.settings import Settings


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def connections(state):
    with Connections(Settings(state=state)) as opened:
        opened.ensure(*(getattr(opened.names, name) for name in opened.names.__struct_fields__))
        yield opened


@pytest.fixture
def cli(state):
    """Runs a command on the test's state folder. `records` go to its standard input."""

    def run(*words, records=None, status=0, **environment):
        result = CliRunner().invoke(
            main,
            [str(word) for word in words],
            input=b"".join(encode(record) + b"\n" for record in records or []),
            env={"EXPERT_POOL_STATE": str(state), **environment},
            catch_exceptions=False,
        )
        assert result.exit_code == status, result.output
        result.json = lambda: [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run


@pytest.fixture
def live_worker(state):
    """`with live_worker() as worker:` runs roles on threads, and raises what they raised."""
    from worker.worker import Worker

    @contextmanager
    def run(roles=("learner", "classifier"), **settings):
        failures = []

        def work():
            try:
                worker.run(ListenerOptions())
            except Exception as error:
                failures.append(error)

        with Connections(Settings(state=state, **settings)) as connections:
            worker = Worker(connections, roles, threading.Event())
            thread = threading.Thread(target=work)
            thread.start()
            try:
                eventually(lambda: failures or set(roles) <= set(worker.threads), "the roles to start")
                if "learner" in roles:
                    eventually(lambda: failures or connections.store.holder("learner"), "a learner")
                yield worker
            finally:
                worker.stopping.set()
                thread.join()
        if failures:
            raise failures[0]

    return run
