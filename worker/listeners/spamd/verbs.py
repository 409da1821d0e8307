"""What each spamd verb does."""

from functools import partial

from msgspec.structs import replace

from expert_pool.records import Document, Forget, Outcome, Record
from producers.mail import HAM, SPAM, read_message
from worker.listeners.async_service import AsyncService, Question
from worker.listeners.options import ListenerOptions
from worker.listeners.spamd.markup import mark
from worker.listeners.spamd.protocol import PONG, Request, SpamdError, Status, success_reply, verdict_reply
from worker.listeners.spamd.report import write_report
from worker.listeners.spamd.traffic import RecentTraffic
from worker.listeners.spamd.verdict import Verdict, missing_examples, verdict_from

_LABELS_OF_CLASS = {SPAM: [SPAM], HAM: []}
_UNCHANGED = (Outcome.DUPLICATE, Outcome.UNKNOWN_ID)
_ANONYMOUS_USER = "spamd"
_MAX_USER_LENGTH = 320  # The longest mail address.


class Verbs:
    def __init__(self, service: AsyncService, options: ListenerOptions) -> None:
        self._service = service
        self._options = options
        self._traffic = RecentTraffic()

    async def answer(self, request: Request) -> bytes:
        if request.verb == "PING":
            return PONG
        if request.verb == "SKIP":
            return b""
        if request.verb == "TELL":
            return await self._tell(request)
        verdict = await self._verdict(request)
        body = await self._service.compute(partial(_reply_body, request, verdict), len(request.body))
        return verdict_reply(request, verdict, body)

    async def _read(self, request: Request) -> Document:
        return await self._service.compute(partial(read_message, request.body), len(request.body))

    async def _verdict(self, request: Request) -> Verdict:
        # An error here would make Exim defer an empty message for ever.
        if not request.body or request.body.isspace():
            return Verdict(0.0)
        document = await self._read(request)
        # Counted first, so that a label landing in between cannot vouch for an older score.
        model = self._service.service
        missing = missing_examples(
            model.label_counts, model.documents_learned, self._options.spamd_min_examples
        )
        question = Question(all_scores=True, explain=request.verb.startswith("REPORT"), user=_user(request))
        [prediction] = await self._service.classify([document], question, len(request.body))
        verdict = verdict_from(
            prediction, self._options.spamd_loss_ratio, missing, self._traffic.is_nearly_all_spam
        )
        self._traffic.checked(document.id)
        if not verdict.lacks:
            model.tagging.add(1, verdict.is_spam)
        return verdict

    async def _tell(self, request: Request) -> bytes:
        if not self._options.allow_tell:
            raise SpamdError(Status.EX_UNAVAILABLE, "TELL is off; start the listener with --allow-tell")
        to_set, to_remove = _targets(request, "set"), _targets(request, "remove")
        if to_set & to_remove or not to_set | to_remove:
            raise SpamdError(Status.EX_PROTOCOL, "TELL needs Set or Remove, and not both for one target")
        if "local" not in to_set | to_remove:
            return success_reply([])  # "remote" means outside reporting services, and we use none.
        document = replace(await self._read(request), source=_teacher(request))
        record: Record
        if "local" in to_set:
            record, done = replace(document, labels=_labels(request), correction=True), "DidSet: local"
            self._traffic.told(document.id, bool(_labels(request)))
        else:
            record, done = Forget(id=document.id, source=document.source), "DidRemove: local"
        submitted = await self._service.submit([record], self._options.label_wait_seconds)
        # With no outcome yet the label is durable all the same, and the learner will reach it.
        return success_reply([] if any(outcome in _UNCHANGED for outcome in submitted.outcomes) else [done])


def _reply_body(request: Request, verdict: Verdict) -> bytes | None:
    match request.verb:
        case "SYMBOLS":
            return verdict.symbol.encode()
        case "REPORT_IFSPAM" if not verdict.is_spam:
            return b""
        case "REPORT" | "REPORT_IFSPAM":
            return write_report(verdict, ascii_only=request.is_old)  # A mail header is ASCII.
        case "PROCESS" | "HEADERS":
            return mark(request.body, verdict, with_body=request.verb == "PROCESS")
    return None


def _targets(request: Request, header: str) -> set[str]:
    return {target.strip() for target in request.headers.get(header, "").lower().split(",")} - {""}


def _labels(request: Request) -> list[str]:
    labels = _LABELS_OF_CLASS.get(request.headers.get("message-class", "").lower())
    if labels is None:
        raise SpamdError(Status.EX_PROTOCOL, "Message-class must be spam or ham")
    return list(labels)


def _user(request: Request) -> str:
    return request.headers.get("user") or _ANONYMOUS_USER


def _teacher(request: Request) -> str:
    """Only a name that is to be stored is checked. Refusing any other would hold up the mail."""
    user = _user(request)
    if len(user) > _MAX_USER_LENGTH or not user.isprintable():
        raise SpamdError(Status.EX_PROTOCOL, f"User must be at most {_MAX_USER_LENGTH} printable characters")
    return user
