"""The Compose file, the manifests and the unit pass their validators, and use real options."""

import re
import sys

import kubernetes_validate
import pytest
import yaml

from tests.deploy.files import DEPLOY, read_yaml
from worker.cli import main
from worker.cli.configuration import options_by_key

UNIT = (DEPLOY / "systemd" / "expert-pool.service").read_text()
DOCKERFILE = (DEPLOY / "image" / "Dockerfile").read_text()
SERVICES = read_yaml("compose.yaml")["services"]
OBJECTS = [
    item
    for path in sorted((DEPLOY / "kubernetes").iterdir())
    for document in yaml.safe_load_all(path.read_text())
    for item in document.get("items", [document])
]
PODS = [item["spec"]["template"] for item in OBJECTS if item["kind"] == "Deployment"]


def variables_in(text):
    return dict(re.findall(r"(EXPERT_POOL_\w+)=(\S+)", text))


def options_of(words, variables, monkeypatch):
    """What `expert-pool` would make of a command line and an environment."""
    command = main.get_command(None, words[0])
    assert set(variables) <= {option.envvar for option in options_by_key(command).values()}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return command.make_context(words[0], words[1:]).params


def test_compose_accepts_its_file(passes):
    passes("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--quiet")


def test_compose_publishes_on_loopback_only_and_mounts_what_exists():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        for volume in service.get("volumes", []):
            assert not volume.startswith(".") or (DEPLOY / volume.partition(":")[0]).is_dir()


def test_the_compose_worker_finds_kafka_and_is_found_by_prometheus(monkeypatch):
    options = options_of(["run"], variables_in(DOCKERFILE) | SERVICES["worker"]["environment"], monkeypatch)
    assert f"//{options['kafka']}," in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    [job] = read_yaml("prometheus/prometheus.yml")["scrape_configs"]
    assert job["static_configs"] == [{"targets": [options["metrics_address"].replace("0.0.0.0", "worker")]}]


@pytest.mark.parametrize("item", OBJECTS, ids=lambda item: f"{item['kind']}-{item['metadata']['name']}")
def test_a_manifest_fits_the_kubernetes_schema(item):
    kubernetes_validate.validate(item, kubernetes_validate.utils.latest_version(), strict=True)


@pytest.mark.parametrize("pod", PODS)
def test_a_pod_runs_one_role_and_is_probed_where_it_listens(pod, monkeypatch):
    [container] = pod["spec"]["containers"]
    variables = variables_in(DOCKERFILE) | read_yaml("kubernetes/settings.yaml")["data"]
    options = options_of(container["args"], variables, monkeypatch)
    assert options["roles"] == {pod["metadata"]["labels"]["app.kubernetes.io/component"]}
    assert options["metrics_address"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"


def test_systemd_accepts_the_unit(passes, tmp_path):
    unit = tmp_path / "expert-pool.service"
    unit.write_text(UNIT.replace("/opt/expert-pool/bin/expert-pool", sys.executable))  # It must exist.
    # A misspelt key is only a warning.
    assert unit.name not in passes("systemd-analyze", "verify", unit)


def test_the_unit_listens_where_the_mail_set_ups_connect(monkeypatch):
    options = options_of(["run"], variables_in(UNIT), monkeypatch)
    assert not options["allow_tell"]
    for path in ("postfix/master.cf", "exim/main.conf", "dovecot/expert-pool-learn"):
        assert options["spamd"] in (DEPLOY / "mail" / path).read_text()
