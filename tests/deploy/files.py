"""What the files in deploy/ hold."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yml"


def read_yaml(path):
    return yaml.safe_load((DEPLOY / path).read_text())


RULES = [rule for group in read_yaml(ALERTS)["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "expert-pool.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
