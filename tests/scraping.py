"""A worker as its operator meets it: a process with a metrics port."""

from contextlib import contextmanager, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.processes import started
from tests.waiting import eventually
from worker.local.server import free_port

_CLIENT = httpx.Client(trust_env=False, timeout=30)


def get(port, path, **params):
    """None while nothing is listening."""
    with suppress(httpx.TransportError):
        return _CLIENT.get(f"http://127.0.0.1:{port}{path}", params=params)


def status_of(port, path):
    return (response := get(port, path)) and response.status_code


def value_of(port, name, **labels):
    """The value of the one series that has this name and these labels, if there is one."""
    found = [
        sample.value
        for family in text_string_to_metric_families(get(port, "/metrics").text)
        for sample in family.samples
        if sample.name == f"expert_pool_{name}" and labels.items() <= sample.labels.items()
    ]
    assert len(found) <= 1
    return found[0] if found else None


@contextmanager
def monitored(*words, until="/readyz", **options):
    """`expert-pool run`, once a health check passes. Its `port` serves the metrics."""
    port = free_port()
    with started("run", "--metrics", port, *words, **options) as process:
        process.port = port
        eventually(lambda: process.poll() is not None or status_of(port, until) == 200, until)
        assert process.poll() is None
        yield process
