"""The service as an event loop sees it: short work runs in place, and long work on threads."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from expert_pool.predictions import Prediction
from expert_pool.records import Document, Record
from expert_pool.settings import LearnerName

if TYPE_CHECKING:
    from worker.roles.service import Service, Submitted

T = TypeVar("T")

# Below this, a hand-over to a thread and back costs more than the work.
_SHORT_BYTES = 64 * 1024
_COMPUTING_THREADS = 2
# These mostly sleep, waiting for the broker or the learner.
_WAITING_THREADS = 64


class Question(Struct, frozen=True, kw_only=True):
    """What to say about each document."""

    learner: LearnerName = "combined"
    all_scores: bool = False
    explain: bool = False
    user: str | None = None  # Whose own labels apply on top of the shared model.


_Asked = tuple[Sequence[Document], asyncio.Future[list[Prediction]]]


class AsyncService:
    def __init__(self, service: "Service") -> None:
        self.service = service
        self._computing = ThreadPoolExecutor(_COMPUTING_THREADS, "listener-computing")
        self._waiting = ThreadPoolExecutor(_WAITING_THREADS, "listener-waiting")
        self._asked: defaultdict[Question, list[_Asked]] = defaultdict(list)

    async def compute(self, work: Callable[[], T], size: int) -> T:
        """Do work whose cost follows `size`, the bytes in the request."""
        if size <= _SHORT_BYTES:
            return work()
        return await asyncio.get_running_loop().run_in_executor(self._computing, work)

    async def wait_for(self, call: Callable[[], T]) -> T:
        """Make a call that may block on the network or the disk."""
        return await asyncio.get_running_loop().run_in_executor(self._waiting, call)

    async def submit(self, records: Sequence[Record], wait_seconds: float) -> "Submitted":
        return await self.wait_for(partial(self.service.submit, records, wait_seconds=wait_seconds))

    async def classify(
        self, documents: Sequence[Document], question: Question, size: int
    ) -> list[Prediction]:
        """The documents must have passed `check_document`, as they may share a batch with others."""
        if size <= _SHORT_BYTES:
            return await self._join_batch(documents, question)
        return await self.compute(partial(self._classify, documents, question), size)

    def close(self) -> None:
        for threads in (self._computing, self._waiting):
            threads.shutdown(wait=False, cancel_futures=True)

    def _join_batch(
        self, documents: Sequence[Document], question: Question
    ) -> asyncio.Future[list[Prediction]]:
        """Requests that arrive together share one call to the model. None waits for company."""
        loop = asyncio.get_running_loop()
        if question not in self._asked:
            loop.call_soon(self._answer_batch, question)
        answer = loop.create_future()
        self._asked[question].append((documents, answer))
        return answer

    def _answer_batch(self, question: Question) -> None:
        batch = [asked for asked in self._asked.pop(question) if not asked[1].cancelled()]
        try:
            predictions = iter(self._classify([d for documents, _ in batch for d in documents], question))
        except Exception as error:
            for _, answer in batch:
                answer.set_exception(error)
        else:
            for documents, answer in batch:
                answer.set_result(list(islice(predictions, len(documents))))

    def _classify(self, documents: Sequence[Document], question: Question) -> list[Prediction]:
        return self.service.classify(documents, **asdict(question))
