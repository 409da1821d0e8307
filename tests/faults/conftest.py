import subprocess
import sys

import pytest

from tests.faults.deployment import BOUNDS, ENOUGH_TO_FILL, ROOT, as_options
from tests.faults.traffic import Traffic
from worker.connections import Connections
from worker.settings import Settings


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(tmp_path_factory):
    """Fill numba's cache once. Five workers that compile at the same time would time each other out."""
    settings = Settings(state=tmp_path_factory.mktemp("warm-up"))
    with Connections(settings) as connections:
        connections.ensure(connections.names.labeled, connections.names.unlabeled)
        traffic = Traffic(connections.topics, connections.names, seed=0)
        traffic.send_labeled(ENOUGH_TO_FILL)
        traffic.send_unlabeled(10)
    options = as_options({"state": settings.state, **BOUNDS})
    subprocess.run([sys.executable, "-m", "worker", "run", "--until-idle", *options], cwd=ROOT, check=True)
