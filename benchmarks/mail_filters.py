"""Our worker, through spamd, and bogofilter, behind the few calls that the mail benchmarks make."""

import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from msgspec.structs import replace

from benchmarks import harness
from benchmarks.listening import ListeningWorker, exchange, spamd_request, tell_request, verdict_in
from expert_pool import Document
from producers.mail import SPAM, read_message
from worker.settings import Settings

OWNER = "sales"  # Whose mailbox the first training comes from.

_BOGOFILTER_SPAM_CUTOFF = 0.99  # Its default, as `bogofilter -Q` prints it.
_NEVER = str(10**9)
_read_once = cache(read_message)


class Mail(NamedTuple):
    raw: bytes
    is_spam: bool

    def document(self) -> Document:
        return replace(read_message(self.raw), labels=[SPAM] if self.is_spam else [])


class Result(NamedTuple):
    score: float  # Rises with suspicion.
    is_marked: bool


class Filter(ABC):
    name: str

    @classmethod
    @abstractmethod
    def train(cls, folder: Path, mail: Sequence[Mail], seed: int) -> None:
        """The first training, into a new folder."""

    @classmethod
    @contextmanager
    def started(
        cls, trained: Path | None = None, retrains_itself: bool = True, seed: int = 0
    ) -> Iterator[Self]:
        """On a copy of the folder, so that one training serves many runs."""
        with TemporaryDirectory() as scratch:
            if trained:
                shutil.copytree(trained, scratch, dirs_exist_ok=True)
            with cls._running(Path(scratch), retrains_itself, seed) as running:
                yield running

    @classmethod
    @abstractmethod
    def _running(cls, folder: Path, retrains_itself: bool, seed: int) -> AbstractContextManager[Self]: ...

    @abstractmethod
    def check(self, mail: Sequence[Mail], user: str | None = None) -> list[Result]: ...

    @abstractmethod
    def tell(self, mail: Sequence[Mail], user: str | None = None) -> None: ...

    @abstractmethod
    def retrain(self) -> None: ...


class Spamd(Filter):
    name = "expert-pool"

    def __init__(self, worker: ListeningWorker) -> None:
        self._worker = worker

    @classmethod
    def train(cls, folder: Path, mail: Sequence[Mail], seed: int) -> None:
        documents = [
            replace(_read_once(raw), source=OWNER, labels=[SPAM] if is_spam else []) for raw, is_spam in mail
        ]
        harness.command(Settings(state=folder / "state"), "learn", f"--seed={seed}", documents=documents)

    @classmethod
    @contextmanager
    def _running(cls, folder: Path, retrains_itself: bool, seed: int) -> Iterator[Self]:
        options = [] if retrains_itself else ["--retrain-seconds", _NEVER, "--retrain-documents", _NEVER]
        with ListeningWorker(folder, [f"--seed={seed}", *options]) as worker:
            yield cls(worker)

    def check(self, mail: Sequence[Mail], user: str | None = None) -> list[Result]:
        requests = (spamd_request("CHECK", message.raw, *_user_header(user)) for message in mail)
        return [Result(*verdict_in(exchange(self._worker.port, request))) for request in requests]

    def tell(self, mail: Sequence[Mail], user: str | None = None) -> None:
        for raw, is_spam in mail:
            reply = exchange(self._worker.port, tell_request(raw, is_spam, *_user_header(user)))
            if b"EX_OK" not in reply:
                raise RuntimeError(f"TELL failed: {reply!r}")

    def retrain(self) -> None:
        self._worker.retrain()


def _user_header(user: str | None) -> list[str]:
    return [f"User: {user}"] if user else []


class Bogofilter(Filter):
    """One word list for all users, as we have one model."""

    name = "bogofilter"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @classmethod
    def train(cls, folder: Path, mail: Sequence[Mail], seed: int) -> None:
        folder.mkdir()
        cls(folder).tell(mail)

    @classmethod
    @contextmanager
    def _running(cls, folder: Path, retrains_itself: bool, seed: int) -> Iterator[Self]:
        yield cls(folder)

    def check(self, mail: Sequence[Mail], user: str | None = None) -> list[Result]:
        if not any(self._folder.glob("wordlist*")):
            return [Result(0.5, False)] * len(mail)
        scores = [float(line.split()[-1]) for line in self._run("-TT", mail).splitlines()]
        return [Result(score, score >= _BOGOFILTER_SPAM_CUTOFF) for score in scores]

    def tell(self, mail: Sequence[Mail], user: str | None = None) -> None:
        for option, is_spam in (("-s", True), ("-n", False)):
            if of_kind := [message for message in mail if message.is_spam == is_spam]:
                self._run(option, of_kind)

    def retrain(self) -> None:
        """It has no such step."""

    def _run(self, option: str, mail: Sequence[Mail]) -> bytes:
        paths = [self._folder / f"{place}.eml" for place in range(len(mail))]
        for path, message in zip(paths, mail, strict=True):
            path.write_bytes(message.raw)
        command = ["bogofilter", "-d", str(self._folder), option, "-B", *map(str, paths)]
        done = subprocess.run(command, capture_output=True)
        for path in paths:
            path.unlink()
        if done.returncode > 2:  # Up to 2, it is the last message's verdict.
            raise RuntimeError(f"bogofilter failed: {done.stderr!r}")
        return done.stdout


FILTERS: tuple[type[Filter], ...] = (Spamd, Bogofilter)


def each_taught(
    running: Filter, corpus: Sequence[Mail], reader: str | None = None, teacher: str | None = None
) -> list[Result]:
    """Each message is scored and then learned."""
    results = []
    for message in corpus:
        results += running.check([message], reader)
        running.tell([message], teacher)
    return results
