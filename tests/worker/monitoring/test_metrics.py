import pytest

from worker.listeners.spamd.protocol import Status
from worker.monitoring import catalogue, metrics
from worker.monitoring.request_events import RequestEvent


@pytest.mark.parametrize(
    ("listener", "status", "failures"),
    [
        ("spamd", Status.EX_TEMPFAIL.name, 1),
        ("spamd", Status.EX_SOFTWARE.name, 1),
        ("spamd", Status.EX_PROTOCOL.name, 0),
        ("http", "503", 1),
        ("http", "400", 0),
    ],
)
def test_only_the_workers_own_faults_are_failed_requests(listener, status, failures):
    def failed():
        return catalogue.EVENTS.get_sample_value("expert_pool_failed_requests_total", {"listener": listener})

    metrics.start_at_zero()
    before = failed()
    metrics.answered(RequestEvent(listener, "other", status, 0.01))
    assert failed() == before + failures
