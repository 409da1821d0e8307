import re

import pytest

from tests.deploy.files import DEPLOY, ROOT, RULES, read_yaml
from worker.monitoring.quality import DRIFT_LIMIT
from worker.monitoring.tagging import MOVE_LIMIT

NAMES = [rule["alert"] for rule in RULES]


def test_promtool_passes_the_configuration_and_the_unit_tests(passes):
    passes("promtool", "check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    passes("promtool", "test", "rules", DEPLOY / "prometheus" / "alerts.test.yml")


def test_every_alert_is_tested_both_firing_and_silent():
    cases = [
        case for test in read_yaml("prometheus/alerts.test.yml")["tests"] for case in test["alert_rule_test"]
    ]
    tested = {(case["alertname"], "exp_alerts" in case) for case in cases}
    assert tested == {(name, fires) for name in NAMES for fires in (True, False)}


def test_every_alert_has_a_runbook_entry():
    assert re.findall(r"^## (.+)", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE) == NAMES
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"


@pytest.mark.parametrize(
    ("alert", "limit"),
    [("ExpertPoolQualityDropped", DRIFT_LIMIT), ("ExpertPoolTaggedShareMoved", MOVE_LIMIT)],
)
def test_status_and_the_alert_agree_on_the_limit(alert, limit):
    assert RULES[NAMES.index(alert)]["expr"].endswith(f"> {limit}")
