"""Documents a second through spamd and HTTP, beside SpamAssassin's spamd and bogofilter. One client."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from http.client import HTTPResponse
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchmarks import corpora
from benchmarks.listening import ListeningWorker, exchange, http_request, latency, spamd_request, verdict_in
from benchmarks.mail_accuracy import TUNING_MESSAGES, load_mail
from benchmarks.mail_filters import Mail
from worker.local.server import HOST, LocalServer

_BATCH = 100


class SpamAssassin(LocalServer):
    """With its stock rules, and with network tests and its Bayes learner off."""

    name = "SpamAssassin"

    def _prepare(self) -> list[str]:
        user = ["--username", "nobody"] if os.geteuid() == 0 else []
        local = ["--local", "--nouser-config", "--cf", "dns_available no", "--cf", "use_bayes 0"]
        return ["/usr/sbin/spamd", *local, *user, "--listen", f"{HOST}:{self.port}", "--syslog", "stderr"]

    def _is_ready(self, log: str) -> bool:
        return "server started" in log


def measure(name: str, ask: Callable[[bytes], object], requests: Sequence[bytes], documents: int = 1) -> None:
    ask(requests[0])
    times = []
    for request in requests:
        began = time.perf_counter()
        ask(request)
        times.append(time.perf_counter() - began)
    print(f"{name:44} {documents * len(times) / sum(times):8,.0f} a second, {latency(times)}", flush=True)


def ask_spamd(port: int, request: bytes) -> None:
    verdict_in(exchange(port, request))


def ask_http(connection: socket.socket, request: bytes) -> None:
    connection.sendall(request)
    reply = HTTPResponse(connection)
    reply.begin()
    if (body := reply.read()) and reply.status != 200:
        raise RuntimeError(f"HTTP answered {body[:200]!r}")


def time_mail(learned: Sequence[Mail], messages: Sequence[bytes], scratch: Path) -> None:
    with ListeningWorker(scratch / "mail") as worker:
        worker.learn([mail.document() for mail in learned])
        for verb in ("CHECK", "PROCESS", "REPORT"):
            measure(
                f"spamd {verb}", partial(ask_spamd, worker.port), [spamd_request(verb, m) for m in messages]
            )
    with SpamAssassin(scratch / "spamassassin") as peer:
        checks = [spamd_request("CHECK", message) for message in messages[::10]]
        measure("SpamAssassin CHECK, every tenth message", partial(ask_spamd, peer.port), checks)


def time_bogofilter(learned: Sequence[Mail], messages: Sequence[bytes], scratch: Path) -> None:
    def write(name: str, raws: Sequence[bytes]) -> Path:
        (folder := scratch / name).mkdir()
        for number, raw in enumerate(raws):
            (folder / str(number)).write_bytes(raw)
        return folder

    def bogofilter(*flags: str | Path, message: bytes = b"") -> None:
        command = ["bogofilter", "-e", "-d", scratch / "words", *flags]
        subprocess.run(command, input=message, stdout=subprocess.DEVNULL, check=True)

    bogofilter("-s", "-B", write("spam", [mail.raw for mail in learned if mail.is_spam]))
    bogofilter("-n", "-B", write("good", [mail.raw for mail in learned if not mail.is_spam]))
    measure("bogofilter, a process for each message", lambda raw: bogofilter(message=raw), messages)
    folder = write("unseen", messages)
    measure(
        "bogofilter, all files in one process", lambda _: bogofilter("-T", "-B", folder), [b""], len(messages)
    )


def time_news(scratch: Path) -> None:
    corpus = corpora.load("reuters-modapte")
    stories = [{"title": story.title, "text": story.text} for story in corpus.test if story.has_text]
    batches = [stories[start : start + _BATCH] for start in range(0, len(stories) - _BATCH, _BATCH)]
    with ListeningWorker(scratch / "news") as worker:
        worker.learn([story for story in corpus.train if story.has_text])
        with socket.create_connection((HOST, worker.http_port)) as connection:
            for path, bodies, size in (
                ("/classify", stories, 1),
                ("/classify", batches, _BATCH),
                ("/explain", stories, 1),
            ):
                requests = [http_request(path, msgspec.json.encode(body)) for body in bodies]
                measure(
                    f"HTTP {path}, Reuters, {size} a request", partial(ask_http, connection), requests, size
                )


def main() -> None:
    corpus = load_mail()
    learned, messages = corpus[:TUNING_MESSAGES], [mail.raw for mail in corpus[TUNING_MESSAGES::2]]
    with TemporaryDirectory() as scratch:
        time_mail(learned, messages, Path(scratch))
        time_bogofilter(learned, messages, Path(scratch))
        time_news(Path(scratch))


if __name__ == "__main__":
    main()
