"""A real Prometheus scrapes real workers on Kafka and Redis, with the shipped rules and dashboard.

The tests are one story, and run in order.
"""

import math
import re
import shutil
from types import SimpleNamespace

import httpx
import msgspec
import pytest
import yaml

from tests.deploy.files import ALERTS, DASHBOARD, QUERIES, RULES, read_yaml
from tests.scraping import get, monitored, value_of
from tests.stories import at_random, stories
from tests.waiting import eventually
from worker.connections import Connections
from worker.feedback.sending import Sender
from worker.local.server import LocalServer, free_port
from worker.monitoring.catalogue import DISSENT, ENTRIES
from worker.settings import Settings

MODEL = "watched"
MINUTE_MS = 500  # The rules' minutes pass this quickly. Nothing else in them is changed.
SELECTOR = re.compile(r"\b(?:up|expert_pool_\w+)\b(?:\{[^}]*\})?")


class Prometheus(LocalServer):
    name = "Prometheus"

    def __init__(self, folder, ports):
        super().__init__(folder)
        config = read_yaml("prometheus/prometheus.yml")
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "250ms"}
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        rules = re.sub(r"\b(\d+)m\b", lambda found: f"{int(found[1]) * MINUTE_MS}ms", ALERTS.read_text())
        (folder / ALERTS.name).write_text(rules)

    def _prepare(self):
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        return ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{self.port}"]

    def _is_ready(self, log):
        return "ready to receive web requests" in log

    def query(self, expression):
        answer = get(self.port, "/api/v1/query", query=expression).json()
        assert answer["status"] == "success", (expression, answer)
        return [row["metric"] for row in answer["data"]["result"] if not math.isnan(float(row["value"][1]))]

    def alerts(self, *states):
        found = get(self.port, "/api/v1/alerts").json()["data"]["alerts"]
        return {
            (alert["labels"]["alertname"], alert["labels"].get("topic"))
            for alert in found
            if alert["state"] in states
        }


@pytest.fixture(scope="module")
def live(kafka_hosts, redis_url, running, missing, tmp_path_factory):
    if not shutil.which("prometheus"):
        missing("prometheus is not installed")
    where, http = ("--kafka", kafka_hosts, "--redis", redis_url, "--model", MODEL), free_port()
    with (
        Connections(Settings(kafka=kafka_hosts, redis=redis_url, model=MODEL)) as connections,
        monitored(*where, "--role", "learner") as learner,
        monitored(*where, "--role", "classifier,trainer", "--http", http, "--retrain-seconds", 1) as other,
        running(Prometheus(tmp_path_factory.mktemp("prometheus"), [learner.port, other.port])) as prometheus,
    ):

        def teach(documents):
            """In batches that are small enough for every document to be scored."""
            for start in range(0, len(documents), 60):
                body = msgspec.to_builtins(documents[start : start + 60])
                httpx.post(f"http://127.0.0.1:{http}/label", json=body, timeout=60).raise_for_status()

        eventually(lambda: len(prometheus.query("expert_pool_ready == 1")) == 2, "the first scrapes")
        yield SimpleNamespace(
            prometheus=prometheus, learner=learner, other=other, teach=teach, send=Sender(connections).send
        )


def test_every_dashboard_query_and_alert_selector_has_data(live):
    live.teach(stories(60))
    eventually(lambda: live.prometheus.query("expert_pool_requests_total"))
    live.teach(stories(540, 60))
    live.send(stories(100, labeled=False))

    queries = [query.replace("$model", MODEL).replace("$__rate_interval", "5m") for query in QUERIES]
    # These stand in for nothing when all is well, and would pass with any name.
    queries = [query.removesuffix(" or vector(0)") for query in queries if "ALERTS" not in query]
    [models] = re.findall(r"label_values\((\w+), model\)", str(DASHBOARD["templating"]))
    selectors = [selector for rule in RULES for selector in SELECTOR.findall(rule["expr"])]
    assert len(selectors) >= len(RULES)
    names = [entry.name + "_count" * (entry.kind == "histogram") for entry in ENTRIES]
    unanswered = {*queries, models, *selectors, *names} - {DISSENT.name}  # Absent while all is well.

    def all_are_answered():
        unanswered.difference_update([query for query in unanswered if live.prometheus.query(query)])
        return not unanswered

    eventually(all_are_answered, unanswered)


def test_promtool_passes_the_metrics(live, passes):
    for worker in (live.learner, live.other):
        passes("promtool", "check", "metrics", input=get(worker.port, "/metrics").text)


def test_a_healthy_idle_stream_fires_nothing(live):
    eventually(lambda: live.prometheus.query("max(max_over_time(expert_pool_lag_records[4s])) == 0"), "idle")
    # An alert is pending from the moment that its condition holds, so there is no need to wait for it.
    eventually(lambda: not live.prometheus.alerts("pending", "firing"), "no alerts", seconds=10)
    groups = get(live.prometheus.port, "/api/v1/rules").json()["data"]["groups"]
    assert [rule["health"] for group in groups for rule in group["rules"]] == ["ok"] * len(RULES)


def test_scrambled_labels_fire_the_quality_alert(live):
    live.teach(at_random(stories(360, 1000)))
    eventually(lambda: ("ExpertPoolQualityDropped", None) in live.prometheus.alerts("firing"))
    [counting] = [query for query in QUERIES if "ALERTS" in query]
    eventually(lambda: live.prometheus.query(f"({counting.replace('$model', MODEL)}) > 0"))


def test_stopping_the_learner_fires_the_lag_alert(live):
    live.learner.terminate()
    assert live.learner.wait() == 0
    live.send(stories(3, 2000))
    expected = {
        ("ExpertPoolLagging", "labeled"),
        ("ExpertPoolNoLearner", None),
        ("ExpertPoolWorkerDown", None),
    }
    eventually(lambda: expected <= live.prometheus.alerts("firing"), expected)
    assert value_of(live.other.port, "lag_records", topic="labeled") == 3
