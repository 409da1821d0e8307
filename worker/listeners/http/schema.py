"""The OpenAPI description of the bodies, made from the types that carry them."""

from typing import Any

import msgspec

from expert_pool.predictions import Prediction
from expert_pool.records import Document, Forget, Outcome, Undo
from worker.listeners.http.bodies import JSON, MAIL, TEXT


class Receipt(msgspec.Struct):
    """The records are durable. Once `visible`, the live model has them, and each has an outcome."""

    visible: bool
    outcomes: list[Outcome]


class Problem(msgspec.Struct):
    """Why a request was refused."""

    detail: str


(_DOCUMENTS, _PREDICTIONS, _FORGET, _UNDO, _RECEIPT, _PROBLEM), _COMPONENTS = msgspec.json.schema_components(
    [Document | list[Document], Prediction | list[Prediction], Forget, Undo, Receipt, Problem],
    ref_template="#/components/schemas/{name}",
)
# On a topic this key tells one instruction from another. Here the path does.
for _instruction in (_COMPONENTS["Forget"], _COMPONENTS["Undo"]):
    del _instruction["properties"]["type"]
    _instruction["required"].remove("type")


def _operation(bodies: dict[str, Any], answers: dict[str, tuple[str, Any]]) -> dict[str, Any]:
    answers = answers | {"400": ("The body cannot be used; nothing was changed.", _PROBLEM)}
    return {
        "requestBody": {"required": True, "content": bodies},
        "responses": {
            status: {"description": meaning, "content": {JSON: {"schema": schema}}}
            for status, (meaning, schema) in answers.items()
        },
    }


_STORY = {"id": "1", "title": "Wheat exports rise", "text": "Farmers shipped a record harvest."}
_STRING = {"schema": {"type": "string"}}
_RECEIPTS = {
    "200": ("Stored, and in the live model.", _RECEIPT),
    "202": ("Stored, but the learner has not reached it yet.", _RECEIPT),
    "503": ("The store or broker is unavailable; send it again.", _PROBLEM),
}

CLASSIFY = _operation(
    {JSON: {"schema": _DOCUMENTS, "example": _STORY}, TEXT: _STRING, MAIL: _STRING},
    {"200": ("A prediction for each document.", _PREDICTIONS)},
)
LABEL = _operation({JSON: {"schema": _DOCUMENTS, "example": _STORY | {"labels": ["grain"]}}}, _RECEIPTS)
FORGET = _operation({JSON: {"schema": _FORGET, "example": {"id": "1"}}}, _RECEIPTS)
UNDO = _operation({JSON: {"schema": _UNDO, "example": {"teacher": "alice", "since": 1772355600}}}, _RECEIPTS)


def complete(description: dict[str, Any], *, needs_token: bool) -> None:
    """Add what FastAPI cannot see in the routes."""
    components = description.setdefault("components", {})
    components.setdefault("schemas", {}).update(_COMPONENTS)
    if needs_token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
