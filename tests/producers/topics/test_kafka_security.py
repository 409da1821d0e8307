"""TLS, SASL and ACLs, against a real broker that asks for them."""

import logging
from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from expert_pool.errors import ExpertPoolError, UnavailableError
from producers.topics.kafka_options import SASL_MECHANISMS, KafkaOptions
from producers.topics.kafka_topics import KafkaTopics
from tests.certificates import KEY_PASSWORD
from tests.waiting import eventually, take
from worker.local.kafka_server import LocalKafka
from worker.local.server import HOST, free_port

PASSWORD = "sasl-s3cret"
LOGIN = {"username": "ann", "password": PASSWORD}


@pytest.fixture(scope="module")
def ports(running, certificates, tmp_path_factory):
    """The user ann has the rights that docs/connections.md lists, on names that begin with "test-"."""
    folder = tmp_path_factory.mktemp("secure-kafka")
    (folder / "keys.pem").write_text(
        "".join((certificates / n).read_text() for n in ("server.key", "server.pem"))
    )
    ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "keys.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(certificates / "ca.pem"),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(SASL_MECHANISMS),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    for listener in ("sasl_ssl", "sasl_plaintext"):
        for mechanism in SASL_MECHANISMS:
            module = "scram.ScramLoginModule required"
            if mechanism == "PLAIN":
                module = f'plain.PlainLoginModule required user_ann="{PASSWORD}"'
            name = f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"
            properties[name] = f"org.apache.kafka.common.security.{module};"
    with running(LocalKafka(folder, properties, ports)) as broker:
        with closing(KafkaAdminClient(bootstrap_servers=broker.hosts)) as admin:
            for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
                admin.alter_user_scram_credentials([UserScramCredentialUpsertion("ann", mechanism, PASSWORD)])
            rights = [("TOPIC", "READ"), ("TOPIC", "WRITE"), ("TOPIC", "CREATE"), ("GROUP", "READ")]
            admin.create_acls(
                [
                    ACL(
                        "User:ann",
                        "*",
                        ACLOperation[right],
                        ACLPermissionType.ALLOW,
                        ResourcePattern(ResourceType[kind], "test-", ACLResourcePatternType.PREFIXED),
                    )
                    for kind, right in rights
                ]
            )
            # A broker applies changes in order, so once it shows this topic it has the users and rights.
            admin.create_topics(["private"])
            admin.wait_for_topics(["private"], 60_000)
        yield ports


@pytest.fixture
def connect(ports, certificates):
    def connect(protocol, host=HOST, **options):
        if protocol.endswith("SSL"):
            options.setdefault("ca_file", "ca.pem")
        options |= {name: certificates / value for name, value in options.items() if name.endswith("_file")}
        return closing(KafkaTopics(KafkaOptions(f"{host}:{ports[protocol]}", protocol, **options)))

    return connect


@pytest.mark.parametrize(
    ("protocol", "options"),
    [
        ("SSL", {"cert_file": "client.pem", "key_file": "client-locked.key", "key_password": KEY_PASSWORD}),
        ("SASL_PLAINTEXT", LOGIN),
        *[("SASL_SSL", {**LOGIN, "sasl_mechanism": mechanism}) for mechanism in SASL_MECHANISMS],
    ],
)
def test_everything_works_and_no_secret_is_logged(connect, model_name, caplog, protocol, options):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "kafka")  # A worker that ran in this process has silenced it.
    large = bytes(range(256)) * 3000
    with connect(protocol, **options) as topics:
        topics.ensure(model_name, 1, 1)
        topics.append(model_name, [(b"k", large)]).wait()
        for reader in (topics.read(model_name, {}), topics.join(model_name, model_name)):
            with closing(reader):
                assert take(reader, 1)[0].value == large
                reader.commit()
        assert topics.committed(model_name, model_name) == topics.ends(model_name) == {0: 1}
    assert "Bootstrap complete" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    ("protocol", "options", "expected"),
    [
        *[
            (
                "SASL_SSL",
                {**LOGIN, "password": "wrong-s3cret", "sasl_mechanism": mechanism},
                "check the Kafka username",
            )
            for mechanism in SASL_MECHANISMS[:2]
        ],
        ("SASL_PLAINTEXT", {**LOGIN, "username": "bob"}, "refused the login"),
        ("SASL_SSL", {**LOGIN, "ca_file": "other-ca.pem"}, "is not trusted"),
        ("SASL_SSL", {**LOGIN, "host": "localhost"}, "Hostname mismatch"),
        ("SASL_SSL", LOGIN, "ACLs must allow"),
        ("SSL", {"ca_file": "absent.pem"}, "absent.pem"),
        ("SSL", {"cert_file": "client.pem", "key_file": "client-locked.key"}, "needs its password"),
    ],
)
def test_a_refusal_names_its_cause_and_is_not_taken_for_an_outage(connect, protocol, options, expected):
    with pytest.raises(ExpertPoolError, match=expected) as raised, connect(protocol, **options) as topics:
        eventually(lambda: topics.ends("private"))
    assert "s3cret" not in str(raised.value)


def test_without_further_rights_compaction_is_unknown_and_a_purge_is_refused(connect, model_name):
    with connect("SASL_PLAINTEXT", **LOGIN) as topics:
        topics.ensure(model_name, 1, 1)
        ends = topics.append(model_name, [(None, b"kept")]).wait()
        assert topics.is_compacted(model_name) is None
        with pytest.raises(ExpertPoolError, match="allow this user Delete"):
            topics.purge(model_name, ends)


def test_a_client_without_a_certificate_is_kept_out(connect):
    with connect("SSL", timeout_seconds=2) as topics, pytest.raises(UnavailableError, match="takes SSL"):
        topics.ends("private")


@pytest.mark.parametrize(
    ("options", "protocol"), [({}, "PLAINTEXT"), ({"ca_file": "ca.pem"}, "SSL"), (LOGIN, "SASL_SSL")]
)
def test_a_password_is_encrypted_unless_told_otherwise(options, protocol):
    chosen = KafkaOptions("one:9092, [::1]:9092", **options)
    assert chosen.protocol == protocol
    assert "s3cret" not in repr(chosen)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"hosts": ""}, "host:port"),
        ({"hosts": "one:99999"}, "host:port"),
        ({"hosts": "kafka://ann:s3cret@one:9092"}, "host:port"),
        ({"username": "ann"}, "both"),
        ({"security_protocol": "SSL", **LOGIN}, "would ignore"),
        ({"security_protocol": "PLAINTEXT", "ca_file": "ca.pem"}, "would ignore"),
        ({"key_file": "client.key"}, "needs its certificate"),
        ({"compression": "brotli"}, "one of none, gzip"),
        ({"timeout_seconds": 0}, "from 1 to 300"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, expected):
    with pytest.raises(ExpertPoolError, match=expected) as raised:
        KafkaOptions(**{"hosts": "one:9092"} | options)
    assert "s3cret" not in str(raised.value)
