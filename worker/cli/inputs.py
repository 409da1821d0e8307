"""The options, progress bar and summary that every command that reads documents shares."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Document, Record
from producers.inputs import FORMATS, ReadOptions, Report, read_inputs
from producers.inputs.places import STANDARD_INPUT, is_path, places
from worker.cli.output import note

if TYPE_CHECKING:
    from rich.progress import Progress

POLL_SECONDS = 300.0
_SECONDS_BEFORE_BAR = 0.5
_PROBLEMS_ON_A_TERMINAL = 50
_PASSED_AS_IS = set(ReadOptions.__struct_fields__) - {"labels", "columns", "with_dates"}

_OPTIONS = [
    click.option("--label", multiple=True, help="Give every document this label. For mail, ham means none."),
    click.option("--negative", is_flag=True, help="Say that no label applies to these documents."),
    click.option("--category-labels", is_flag=True, help="Use feed categories and ninjs subjects as labels."),
    click.option("--ignore-labels", is_flag=True, help="Read every document as unlabelled."),
    click.option(
        "--empty-labels",
        type=click.Choice(["unlabeled", "negative"]),
        default="unlabeled",
        show_default=True,
        help="What an empty label cell means: not labelled yet, or that no label applies.",
    ),
    click.option("--label-separator", metavar="TEXT", help="What stands between the labels in one cell."),
    click.option(
        "--source", default="", metavar="NAME", help="Keeps these ids apart from those of other inputs."
    ),
    click.option(
        "--format", type=click.Choice(FORMATS), help="By default, told from the name or the content."
    ),
    click.option("--encoding", metavar="NAME", help="Of text with no byte-order mark.  [default: utf-8]"),
    click.option("--columns", metavar="A,B,...", help="The header for a table that has none."),
    *(
        click.option(f"--{part}-field", metavar="NAME", help=f"The column or JSON key that holds the {part}.")
        for part in ("id", "title", "text", "labels")
    ),
]


def input_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options for reading, and passes them to the command as `inputs: Inputs`."""

    @functools.wraps(command)
    def with_inputs(
        *args: Any, label: tuple[str, ...], negative: bool, columns: str | None, **others: Any
    ) -> Any:
        if label and negative:
            raise click.UsageError("give --label or --negative, not both")
        same_name = {name: others.pop(name) for name in _PASSED_AS_IS}
        options = ReadOptions(
            labels=label or (() if negative else None),
            columns=tuple(name.strip() for name in columns.split(",")) if columns else (),
            **same_name,
        )
        return command(*args, inputs=Inputs(options), **others)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_OPTIONS), with_inputs)


class Inputs:
    """Reads for one command. Bad rows go to standard error as they are met, and `finish` sums up."""

    def __init__(self, options: ReadOptions | None = None) -> None:
        self.options = options or ReadOptions()
        self.report = _PrintedReport()

    def records(self, paths: Sequence[str], *, progress: bool = True) -> Iterator[Record]:
        """Documents and instructions in order. No paths means standard input, if that is a pipe."""
        return self._read(paths, self.options, progress)

    def dated_records(self, paths: Sequence[str], *, progress: bool = True) -> Iterator[Record]:
        """The same, with each row's date as its `meta`."""
        return self._read(paths, replace(self.options, with_dates=True), progress)

    def documents(self, paths: Sequence[str], *, progress: bool = True) -> Iterator[Document]:
        """Only what can be classified: documents that have text, without their labels."""
        options = replace(self.options, ignore_labels=True, labels=None, category_labels=False)
        return self._only_documents(self._read(paths, options, progress))

    def follow(
        self,
        paths: Sequence[str],
        deliver: Callable[[list[Record]], object],
        *,
        sent_file: Path | None,
        scope: str,
        seconds: float = POLL_SECONDS,
        stop: threading.Event | None = None,
    ) -> None:
        """Poll until `stop` is set. `deliver` must return only once its records are acknowledged.

        `sent_file` remembers what was sent to the destination that `scope` names.
        """
        from producers.following.polling import follow

        self.report.problems_shown = None
        follow(
            paths, self.options, self.report, deliver, sent_file, scope, seconds, stop or threading.Event()
        )

    def finish(self) -> None:
        """Print the summary, and fail if anything could not be read. Call it last."""
        print_notes(self.report)
        if self.report.problems:
            raise ExpertPoolError(
                f"{self.report.problems:,} of the rows or files could not be read; "
                f"records that could: {self.report.records:,}"
            )
        if not self.report.records:
            note("Note: the input holds no documents")

    def _read(self, paths: Sequence[str], options: ReadOptions, progress: bool) -> Iterator[Record]:
        if not paths and sys.stdin.isatty():
            raise click.UsageError("name a file, folder or URL, or - for standard input")
        records = read_inputs(paths or [STANDARD_INPUT], options, self.report)
        if progress and paths and all(map(is_path, paths)) and sys.stderr.isatty():
            return self.report.with_bar(records, paths)
        return records

    def _only_documents(self, records: Iterator[Record]) -> Iterator[Document]:
        for record in records:
            if isinstance(record, Document):
                yield record
            else:
                self.report.note("cancellations and other instructions, skipped")


def print_notes(report: Report) -> None:
    for what, count in report.notes.items():
        note(f"Note: {what}: {count:,}" if count else f"Note: {what}")


class _PrintedReport(Report):
    def __init__(self) -> None:
        super().__init__()
        self.problems_shown = _PROBLEMS_ON_A_TERMINAL if sys.stderr.isatty() else None
        self._bytes_read = 0
        self._bar: Progress | None = None

    def tell(self, problem: str) -> None:
        if self.problems_shown is None or self.problems <= self.problems_shown:
            note(problem)
        elif self.problems == self.problems_shown + 1:
            note("There are more. To list them all, send standard error to a file.")

    def advance(self, stored_bytes: int) -> None:
        self._bytes_read += stored_bytes
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._bytes_read)

    def with_bar(self, records: Iterator[Record], paths: Sequence[str]) -> Iterator[Record]:
        self._bytes_read = 0
        due = time.monotonic() + _SECONDS_BEFORE_BAR
        for record in records:
            yield record
            if time.monotonic() > due:
                break
        else:
            return
        from rich.console import Console
        from rich.progress import Progress

        files = (Path(place.location) for path in paths for place in places(path, _QuietReport()))
        total = sum(file.stat().st_size for file in files if file.is_file())
        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            bar.add_task("Reading", total=total or None, completed=self._bytes_read)
            self._bar = bar
            try:
                yield from records
            finally:
                self._bar = None


class _QuietReport(Report):
    def tell(self, problem: str) -> None:
        """The pass that reads the files tells of their problems."""
