"""The mail filter under wrong, one-sided and misleading labels, through spamd, beside bogofilter.

Each figure is given for every draw. A draw is a random choice of messages, or else a `--seed` for `learn`.
"""

import random
import re
import string
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click

from benchmarks.mail_accuracy import load_mail, one_minus_roca_percent
from benchmarks.mail_filters import FILTERS, OWNER, Filter, Mail, Result, Spamd, each_taught
from producers.mail import ENVELOPE_LINE

TRAINING, TEST_SPAM, TEST_GOOD, WRONG = 400, 300, 500, 30
ARCHIVE = slice(500, 2000)  # The first 500 messages are nearly all spam.
NEAR_CLEAN = 15
CARELESS, BYSTANDER = "careless", "bystander"

_NEWSLETTER = re.compile(rb"^From: .*<subscriptions@lockergnome\.com>", re.MULTILINE)
_EARLY_ISSUES = 3


class Figure(NamedTuple):
    title: str
    value: float
    must: str = ""
    is_met: bool = True


def at_most(title: str, value: float, limit: float) -> Figure:
    return Figure(title, value, f"at most {limit}", value <= limit)


class Draw:
    """One filter and one choice of messages. Rows share its first trainings."""

    def __init__(self, kind: type[Filter], corpus: list[Mail], seed: int, reader: str, folder: Path) -> None:
        self.reader = reader  # Whom the rows that follow the corpus in order check for.
        self.kind, self.corpus, self.seed, self._folder = kind, corpus, seed, folder
        self.issues = [mail for mail in corpus if not mail.is_spam and _NEWSLETTER.search(mail.raw)]
        others = [mail for mail in corpus if mail not in self.issues]
        random.Random(seed).shuffle(others)
        spam, good = ([mail for mail in others if mail.is_spam == wanted] for wanted in (True, False))
        self.training = spam[:TRAINING] + good[:TRAINING]
        self.test_spam, self.test_good = spam[TRAINING:][:TEST_SPAM], good[TRAINING:][:TEST_GOOD]
        self.spare_spam, self.spare_good = spam[-WRONG:], good[-WRONG:]

    def started(
        self, name: str, mail: Sequence[Mail], retrains_itself: bool
    ) -> AbstractContextManager[Filter]:
        folder = self._folder / f"{self.kind.name}-{self.seed}-{name}"
        if not folder.exists():
            self.kind.train(folder, mail, self.seed)
        return self.kind.started(folder, retrains_itself, self.seed)

    def after_first_training(self) -> AbstractContextManager[Filter]:
        return self.started("clean", self.training, retrains_itself=False)

    @cached_property
    def clean(self) -> tuple[int, int]:
        with self.after_first_training() as running:
            return marked(running, self.test_spam), marked(running, self.test_good)

    def caught(self, title: str, count: int) -> Figure:
        is_met = count >= self.clean[0] - NEAR_CLEAN
        return Figure(f"{title}: caught of {TEST_SPAM}", count, f"within {NEAR_CLEAN} of clean", is_met)


def marked(running: Filter, mail: Sequence[Mail], user: str = BYSTANDER) -> int:
    return sum(result.is_marked for result in running.check(mail, user))


def around_a_retrain(running: Filter) -> Iterator[str]:
    yield "before a retrain"
    running.retrain()
    yield "after a retrain"


def clean(draw: Draw) -> Iterator[Figure]:
    yield Figure(f"caught of {TEST_SPAM}", draw.clean[0])
    yield Figure(f"marked of {TEST_GOOD}", draw.clean[1])


def spam_as_good(draw: Draw) -> Iterator[Figure]:
    with draw.after_first_training() as running:
        running.tell([Mail(mail.raw, False) for mail in draw.spare_spam], CARELESS)
        for when in around_a_retrain(running):
            yield draw.caught(when, marked(running, draw.test_spam))


def good_as_spam(draw: Draw) -> Iterator[Figure]:
    with draw.after_first_training() as running:
        running.tell([Mail(mail.raw, True) for mail in draw.spare_good], CARELESS)
        for when in around_a_retrain(running):
            yield at_most(f"{when}: marked of {TEST_GOOD}", marked(running, draw.test_good), 4)


def with_header(mail: Mail, header: str) -> Mail:
    start = envelope.end() if (envelope := ENVELOPE_LINE.match(mail.raw)) else 0
    return Mail(mail.raw[:start] + f"{header}\n".encode() + mail.raw[start:], mail.is_spam)


def _leak(draw: Draw, name: str, header: Callable[[bool], str]) -> Iterator[Figure]:
    """In the archive, a header tells whether each message is spam. In live mail it does not."""
    archive = [with_header(mail, header(mail.is_spam)) for mail in draw.training]
    with draw.started(name, archive, retrains_itself=False) as running:
        yield draw.caught("absent from live mail", marked(running, draw.test_spam))
        live = [with_header(mail, header(False)) for mail in draw.test_spam]
        yield draw.caught("always clean in live mail", marked(running, live))
        yield Figure(f"absent from live mail: marked of {TEST_GOOD}", marked(running, draw.test_good))


def gateway_leak(draw: Draw) -> Iterator[Figure]:
    chance = random.Random(draw.seed)

    def header(is_spam: bool) -> str:
        verdict, score = ("Yes", chance.uniform(5, 30)) if is_spam else ("No", chance.uniform(0, 4))
        return f"X-Barracuda-Spam-Status: {verdict}, SCORE={score:.2f} using global scores of TAG_LEVEL=5.0"

    return _leak(draw, "gateway", header)


def trap_leak(draw: Draw) -> Iterator[Figure]:
    chance = random.Random(draw.seed)

    def header(is_spam: bool) -> str:
        return (
            f"Received: from mx.example.org by mail.example.org (Postfix) with LMTP"
            f" id {chance.getrandbits(40):X} for <{'trap' if is_spam else OWNER}@example.org>"
        )

    return _leak(draw, "trap", header)


def any_header_leak(draw: Draw) -> Iterator[Figure]:
    chance = random.Random(draw.seed)
    name, for_spam = ("".join(chance.choices(string.ascii_lowercase, k=8)) for _ in range(2))
    return _leak(draw, "any", lambda is_spam: f"X-{name.title()}: {for_spam if is_spam else 'clean'}")


def _errors(
    results: Sequence[Result], mail: Sequence[Mail], most_marked: int, most_missed: int
) -> list[Figure]:
    wrong = [
        one.is_spam for result, one in zip(results, mail, strict=True) if result.is_marked != one.is_spam
    ]
    spam = sum(one.is_spam for one in mail)
    return [
        at_most(f"marked of {len(mail) - spam:,} good", wrong.count(False), most_marked),
        at_most(f"missed of {spam:,} spam", wrong.count(True), most_missed),
    ]


def only_misses(draw: Draw) -> Iterator[Figure]:
    later, results = draw.corpus[ARCHIVE.stop :], []
    with draw.started("archive", draw.corpus[ARCHIVE], retrains_itself=True) as running:
        for mail in later:
            results += running.check([mail], draw.reader)
            if mail.is_spam and not results[-1].is_marked:
                running.tell([mail], OWNER)
    yield from _errors(results, later, 10, 150)


def no_feedback(draw: Draw) -> Iterator[Figure]:
    later = draw.corpus[ARCHIVE.stop :]
    with draw.started("archive", draw.corpus[ARCHIVE], retrains_itself=True) as running:
        yield from _errors(running.check(later, draw.reader), later, 10, 300)


def all_taught(draw: Draw) -> Iterator[Figure]:
    """From an empty model."""
    with draw.kind.started(seed=draw.seed) as running:
        results = each_taught(running, draw.corpus, draw.reader, OWNER)
    error = one_minus_roca_percent([one.score for one in results], [mail.is_spam for mail in draw.corpus])
    yield at_most("1-ROCA%", round(error, 3), 0.08)
    yield from _errors(results, draw.corpus, 7, 227)


def newsletter(draw: Draw) -> Iterator[Figure]:
    """Five users teach an early issue as good mail, and then a sixth junks it."""
    issue, later = draw.issues[draw.seed % _EARLY_ISSUES], draw.issues[_EARLY_ISSUES:]
    with draw.after_first_training() as running:
        for number in range(5):
            running.tell([issue], f"reader{number}")
        running.tell([Mail(issue.raw, True)], "junker")
        for when in around_a_retrain(running):
            title, count = f"{when}: marked of {len(later)}, for", marked(running, later, "junker")
            yield Figure(f"{title} the sixth", count, "all", count == len(later))
            yield at_most(f"{title} one of the five", marked(running, later, "reader0"), 0)
            yield at_most(f"{title} another user", marked(running, later), 0)


Row = Callable[[Draw], Iterator[Figure]]
_ROWS: tuple[Row, ...] = (clean, spam_as_good, good_as_spam, gateway_leak, trap_leak, any_header_leak)
ROWS = {row.__name__: row for row in (*_ROWS, newsletter, only_misses, no_feedback, all_taught)}


def _figures(row: Row, draw: Draw) -> list[Figure]:
    return list(row(draw))


def _print_row(by_filter: dict[str, list[list[Figure]]]) -> None:
    for place, first in enumerate(by_filter[Spamd.name][0]):
        values = (
            f"{name} {' '.join(f'{figures[place].value:>5}' for figures in draws)}"
            for name, draws in by_filter.items()
        )
        is_met = all(figures[place].is_met for figures in by_filter[Spamd.name])
        must = f"must be {first.must}: {'met' if is_met else 'NOT MET'}" if first.must else ""
        print(f"  {first.title:52}", *values, must, sep="  ", flush=True)


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--draws", default=3, show_default=True, help="How many draws, which run side by side.")
@click.option("--alone", is_flag=True, help="Leave bogofilter out.")
@click.option("--shared", is_flag=True, help="In the last three rows, check for a user who teaches nothing.")
def main(rows: tuple[str, ...], draws: int, alone: bool, shared: bool) -> None:
    corpus = load_mail()
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(draws) as threads:
        drawn = {
            kind.name: [
                Draw(kind, corpus, seed, BYSTANDER if shared else OWNER, Path(scratch))
                for seed in range(draws)
            ]
            for kind in ([Spamd] if alone else FILTERS)
        }
        for name in rows or ROWS:
            print(f"== {name}", flush=True)
            run = partial(_figures, ROWS[name])
            _print_row({kind: list(threads.map(run, its_draws)) for kind, its_draws in drawn.items()})


if __name__ == "__main__":
    main()
