import json
import re

import httpx
import pytest

from benchmarks.listening import http_request
from expert_pool import Document, Forget, Undo
from tests.worker.listeners.scripted import SPAM, served

LABELED = {"id": "1", "text": "pills", "labels": ["spam"]}
TOKEN = "a-token-for-this-test"


def client_of(listener):
    return httpx.Client(base_url=f"http://{listener.address}", trust_env=False, verify=False)


@pytest.fixture(scope="module")
def listener():
    with served("http", max_request_megabytes=1) as listener:
        yield listener


@pytest.fixture
def service(listener):
    listener.service.__init__()
    return listener.service


@pytest.fixture
def client(listener, service):
    with client_of(listener) as client:
        yield client


def test_one_document_gives_one_prediction_and_a_list_gives_a_list_in_order(client, service):
    assert client.post("/classify", json={"id": 7, "text": "pills"}).json()["id"] == "7"
    many = [{"id": str(n), "text": "pills" if n % 3 else "minutes"} for n in range(200)]
    predictions = client.post("/classify", json=many).json()
    assert [(p["id"], bool(p["labels"])) for p in predictions] == [(str(n), n % 3 > 0) for n in range(200)]
    assert client.post("/classify", json=[]).json() == []
    assert service.submitted == []


@pytest.mark.parametrize(
    ("body", "media_type", "labels"),
    [
        (b"cheap pills", "text/plain; charset=utf-8", ["spam"]),
        (SPAM, "message/rfc822", ["spam"]),
        (b'\xef\xbb\xbf{"text": "pills"}', "application/x-www-form-urlencoded", ["spam"]),
        (b'{"text": "minutes", "meta": "pills"}', "text/plain", []),
    ],
)
def test_a_body_may_be_text_mail_or_json_under_a_tools_default_type(client, body, media_type, labels):
    reply = client.post("/classify", content=body, headers={"Content-Type": media_type})
    assert reply.json()["labels"] == labels


def test_the_query_reaches_the_model(client, service):
    client.post("/classify?learner=ripper&all_scores=true", json=LABELED)
    client.post("/explain?user=alice", json=LABELED)
    assert service.questions == [
        {"learner": "ripper", "all_scores": True, "explain": False, "user": None},
        {"learner": "combined", "all_scores": False, "explain": True, "user": "alice"},
    ]
    assert client.post("/classify?learner=svm", json=LABELED).status_code == 422


def test_labels_and_forgets_are_submitted(client, service):
    assert client.post("/label", json=[LABELED]).json() == {"visible": True, "outcomes": ["learned"]}
    service.outcome = None
    reply = client.post("/forget", json={"source": "desk", "since": 5})
    assert (reply.status_code, reply.json()) == (202, {"visible": False, "outcomes": []})
    assert service.submitted == [Document(**LABELED), Forget(source="desk", since=5)]


def test_undo_needs_a_teacher_and_refuses_a_misspelt_time(client, service):
    for body, named in (({"since": 5}, "teacher"), ({"teacher": "alice", "from": 5}, "'from'")):
        reply = client.post("/undo", json=body)
        assert reply.status_code == 400
        assert named in reply.json()["detail"]
    assert client.post("/undo", json={"teacher": "alice", "since": 5}).status_code == 200
    assert service.submitted == [Undo("alice", 5, None)]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/classify", b'{"text": ', "not valid JSON"),
        ("/classify", b'{"text": "\xff"}', "byte 10"),
        ("/classify", b'{"id": "1", "labels": []}', "needs a title"),
        ("/classify", b"[" * 100_000, "nested"),
        (
            "/label",
            json.dumps([LABELED, {"text": "x"}]),
            'document 2 of 2: a document to learn needs "labels"',
        ),
        ("/label", b'{"type": "rebuild"}', "not an instruction"),
        ("/forget", b"{}", "needs an id"),
        ("/forget", b'{"source": "desk", "sinse": 5}', "'sinse' is not one of"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_explained_and_changes_nothing(client, service, path, body, cause):
    reply = client.post(path, content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 400
    assert cause in reply.json()["detail"]
    assert service.submitted == []


def test_limits_hold_for_chunks_and_for_documents(client):
    assert client.post("/classify", content=(b" " * 2**16 for _ in range(40))).status_code == 413
    assert client.post("/classify", json=[{"text": "x"}] * 10_001).status_code == 413


def test_a_long_document_is_cut_as_it_would_be_on_a_topic(client):
    assert client.post("/classify", json={"text": "pills" + " " * 10**6}).json()["labels"] == ["spam"]
    assert client.post("/classify", json={"text": " " * 10**6 + "pills"}).json()["labels"] == []


def test_pipelined_requests_are_answered_in_order(listener):
    requests = [http_request("/classify", b'{"id": "%d", "text": "x"}' % n) for n in range(3)]
    assert re.findall(rb'"id":"(\d)"', listener.ask(b"".join(requests))) == [b"0", b"1", b"2"]


@pytest.mark.parametrize("path", ["/label", "/forget"])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "example.com", "Origin": "http://example.com"}, 403),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_a_web_page_cannot_change_the_model(client, service, path, headers, status):
    assert client.post(path, json=LABELED, headers=headers).status_code == status
    assert service.submitted == []


def test_our_own_page_may_post_and_no_other_gets_consent(client, listener):
    assert client.post("/label", json=LABELED, headers={"Origin": f"http://{listener.address}"}).is_success
    consent = {"Origin": "https://example.com", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in client.options("/label", headers=consent).headers


def test_a_token_guards_every_route_but_the_description():
    with served("http", http_token=TOKEN) as listener, client_of(listener) as client:
        description = client.get("/openapi.json").json()
        assert description["security"] == [{"token": []}]
        for path, methods in description["paths"].items():
            for wrong in ({}, {"Authorization": b"Bearer \xff"}, {"Authorization": f"Basic {TOKEN}"}):
                assert client.request(*methods, path, json=LABELED, headers=wrong).status_code == 401
        assert listener.service.submitted == listener.service.questions == []
        right = {"Authorization": f"Bearer {TOKEN}", "Host": "pool.example.org"}
        assert client.get("/status", headers=right).json() == {"documents_learned": 100}


def test_the_openapi_page_needs_no_other_site_and_its_examples_work(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/", follow_redirects=True).text)
    assert links and all(link.startswith("/docs/") and client.get(link).is_success for link in links)
    reply = client.get("/openapi.json")
    description = reply.json()
    assert set(re.findall(r'schemas/(\w+)"', reply.text)) <= description["components"]["schemas"].keys()
    for path in ("/classify", "/explain", "/label", "/forget", "/undo"):
        example = description["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert client.post(path, json=example).status_code == 200


def test_events_name_only_known_routes(client, listener):
    listener.events.clear()
    client.get("/status")
    client.get("/anything-a-client-likes")
    assert [(event.operation, event.status) for event in listener.events] == [
        ("/status", "200"),
        ("other", "404"),
    ]
