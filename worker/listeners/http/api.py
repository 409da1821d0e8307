"""The routes. Bodies are read by the wire format's own code, and described in schema.py."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from expert_pool.predictions import Prediction
from expert_pool.records import Document, Forget, Record, Undo
from expert_pool.settings import LearnerName
from worker.listeners.async_service import AsyncService, Question
from worker.listeners.http import bodies, schema
from worker.listeners.options import ListenerOptions

T = TypeVar("T")

ROUTES = ("/classify", "/explain", "/label", "/forget", "/undo", "/status")
PUBLIC_PATHS = ("/docs", "/openapi.json")  # They hold nothing of the model, and a browser has no token.
# A long request lets go of the model after this many documents, so that others get a turn.
_DOCUMENTS_PER_TURN = 128


def create_api(service: AsyncService, options: ListenerOptions) -> FastAPI:
    api = FastAPIOffline(
        title="expert-pool",
        version=version("expert-pool"),
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},  # Or the page would call an outside service.
    )
    routes = _Routes(service, options)
    api.post("/classify", openapi_extra=schema.CLASSIFY)(routes.classify)
    api.post("/explain", openapi_extra=schema.CLASSIFY)(routes.explain)
    api.post("/label", openapi_extra=schema.LABEL)(routes.label)
    api.post("/forget", openapi_extra=schema.FORGET)(routes.forget)
    api.post("/undo", openapi_extra=schema.UNDO)(routes.undo)
    api.get("/status")(routes.status)
    api.get("/", include_in_schema=False)(lambda: RedirectResponse("docs"))
    schema.complete(api.openapi(), needs_token=options.http_token is not None)
    return api


class _Routes:
    """Each public method's docstring is its description on the OpenAPI page."""

    def __init__(self, service: AsyncService, options: ListenerOptions) -> None:
        self._service = service
        self._options = options

    async def classify(
        self,
        request: Request,
        learner: LearnerName = "combined",
        all_scores: bool = False,
        explain: bool = False,
        user: str | None = None,
    ) -> Response:
        """One document gives one prediction, and a list gives a list in its order. Nothing is stored.

        With `user`, that teacher's own labels apply on top of the shared model.
        """
        asked = await self._read(request, bodies.documents_to_classify)
        size = len(await request.body())
        question = Question(learner=learner, all_scores=all_scores, explain=explain, user=user)
        if isinstance(asked, Document):
            [prediction] = await self._predict([asked], question, size)
            return _json(prediction)
        turns = []
        for start in range(0, len(asked), _DOCUMENTS_PER_TURN):
            predictions = await self._predict(asked[start : start + _DOCUMENTS_PER_TURN], question, size)
            turns.append(msgspec.json.encode(predictions)[1:-1])  # As objects they take far more memory.
        return Response(b"[%s]" % b",".join(turns), media_type=bodies.JSON)

    async def explain(
        self, request: Request, learner: LearnerName = "combined", user: str | None = None
    ) -> Response:
        """Classify, and give the phrases, rules and words behind each label's score."""
        return await self.classify(request, learner, explain=True, user=user)

    async def label(self, request: Request) -> Response:
        """Learn one labelled document or a list. An id with no text relabels a document seen earlier."""
        return await self._submit(await self._read(request, bodies.documents_to_learn))

    async def forget(self, request: Request) -> Response:
        """Drop the learned documents that match every condition given."""
        return await self._submit([await self._read(request, partial(bodies.instruction, Forget))])

    async def undo(self, request: Request) -> Response:
        """Take back a teacher's labels of a period, and restore the labels that they replaced."""
        return await self._submit([await self._read(request, partial(bodies.instruction, Undo))])

    async def status(self) -> Response:
        """What the model has learned, which version is live, and how far behind the topics it is."""
        return _json(await self._service.wait_for(self._service.service.status))

    async def _predict(
        self, documents: Sequence[Document], question: Question, size: int
    ) -> list[Prediction]:
        predictions = await self._service.classify(documents, question, size)
        if question.learner == "combined":
            self._service.service.tagging.add_predictions(predictions)
        return predictions

    async def _read(self, request: Request, read: Callable[[bytes, str], T]) -> T:
        body = await request.body()
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        return await self._service.compute(partial(read, body, media_type), len(body))

    async def _submit(self, records: Sequence[Record]) -> Response:
        submitted = await self._service.submit(records, self._options.label_wait_seconds)
        receipt = schema.Receipt(submitted.visible, submitted.outcomes)
        return _json(receipt, 200 if submitted.visible else 202)


def _json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type=bodies.JSON)
