"""Fifty clients on each listener in turn, while labels arrive, a retrain lands and others misbehave."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import uvloop

from benchmarks.listening import ListeningWorker, http_request, latency, spamd_request, tell_request
from benchmarks.mail_accuracy import TUNING_MESSAGES, load_mail
from benchmarks.mail_filters import Mail
from producers.wire import encode
from worker.local.server import HOST

CLIENTS = 50
_LABELLERS = 2
_PAUSE_SECONDS = 0.05  # Between one labeller's labels, and between bad requests of one kind.
_SLOW_CLIENTS = 20
WORKER_OPTIONS = ("--max-request-seconds", "2", "--max-request-megabytes", "1")


@dataclass
class Tally:
    seconds: dict[str, list[float]] = field(default_factory=lambda: {"check": [], "label": []})
    refused: Counter[str] = field(default_factory=Counter)  # Bad requests that got the right error.
    failures: Counter[str] = field(default_factory=Counter)


class Load:
    """As in real use, a spamd client connects for each request, and an HTTP client stays connected."""

    def __init__(self, worker: ListeningWorker, listener: str, mails: Sequence[Mail]) -> None:
        self._worker, self._is_http = worker, listener == "http"
        self._port = worker.http_port if self._is_http else worker.port
        self._checks = cycle([self._check(mail.raw) for mail in mails])
        self._labels = cycle([self._label(mail) for mail in mails])
        self._is_over = False
        self.tally = Tally()

    async def run(self, seconds: float) -> Tally:
        """Lasts until the time is up and the listeners use a newer version."""
        check = self._check(b"Subject: x\n\nx")
        slow, malformed, large = (408, 400, 413) if self._is_http else (76, 76, 65)
        clients = [
            *(self._client("check", self._checks, 0) for _ in range(CLIENTS)),
            *(self._client("label", self._labels, _PAUSE_SECONDS) for _ in range(_LABELLERS)),
            *(self._misbehave("slow", check[:-1], slow) for _ in range(_SLOW_CLIENTS)),
            self._misbehave("truncated", check[:-1], malformed),
            self._misbehave("malformed", b"\x00 nonsense\r\n\r\n", malformed),
            self._misbehave("oversized", self._check(b"x" * (2**20 + 1)), large),
        ]
        running = asyncio.gather(*clients)
        try:
            await asyncio.gather(asyncio.sleep(seconds), self._retrain(after=seconds / 3))
        finally:
            self._is_over = True
            await running
        return self.tally

    def _check(self, raw: bytes) -> bytes:
        return (
            http_request("/classify", raw, "message/rfc822") if self._is_http else spamd_request("CHECK", raw)
        )

    def _label(self, mail: Mail) -> bytes:
        return http_request("/label", encode(mail.document())) if self._is_http else tell_request(*mail)

    async def _client(self, kind: str, requests: Iterator[bytes], pause: float) -> None:
        while not self._is_over:
            began = time.perf_counter()
            try:
                reader, writer = await asyncio.open_connection(HOST, self._port)
                with closing(writer):
                    while not self._is_over:
                        writer.write(next(requests))
                        status = await self._status(reader)
                        self.tally.seconds[kind].append(time.perf_counter() - began)
                        if status != (200 if self._is_http else 0):
                            self.tally.failures[f"{kind}: status {status}"] += 1
                        await asyncio.sleep(pause)
                        if not self._is_http:
                            break
                        began = time.perf_counter()
            except (OSError, EOFError) as error:
                self.tally.failures[f"{kind}: {type(error).__name__}"] += 1

    async def _misbehave(self, kind: str, request: bytes, expected: int) -> None:
        while not self._is_over:
            reader, writer = await asyncio.open_connection(HOST, self._port)
            with closing(writer):
                writer.write(request)
                if kind == "truncated":
                    writer.write_eof()
                status = int((await reader.readline()).split()[1])
            (self.tally.refused if status == expected else self.tally.failures)[kind] += 1
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _status(self, reader: asyncio.StreamReader) -> int:
        head = await (reader.readuntil(b"\r\n\r\n") if self._is_http else reader.read())
        if not head:
            raise EOFError
        if length := re.search(rb"content-length: (\d+)", head):
            await reader.readexactly(int(length[1]))
        return int(head.split()[1])

    async def _retrain(self, after: float) -> None:
        await asyncio.sleep(after)
        await asyncio.to_thread(self._worker.retrain)


@click.command(help=__doc__)
@click.option("--seconds", default=60.0, help="For each listener.")
def main(seconds: float) -> None:
    corpus = load_mail()
    later = corpus[TUNING_MESSAGES:]
    with TemporaryDirectory() as scratch, ListeningWorker(Path(scratch), WORKER_OPTIONS) as worker:
        worker.learn([mail.document() for mail in corpus[:TUNING_MESSAGES]])
        for listener, mails in (("spamd", later[::2]), ("http", later[1::2])):
            tally = uvloop.run(Load(worker, listener, mails).run(seconds))
            print(f"{listener}: failures {dict(tally.failures)}; rightly refused {dict(tally.refused)}")
            for kind, times in tally.seconds.items():
                print(f"  {len(times):7,} {kind}s, {latency(times)}")


if __name__ == "__main__":
    main()
