"""What commands print: tables for people, JSON Lines for programs, and notes on standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from worker.terminal import printable


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def describe_outcomes(outcomes: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in outcomes.items() if count)


def print_lines(lines: Iterable[bytes]) -> None:
    sys.stdout.buffer.write(b"".join(line + b"\n" for line in lines))
    sys.stdout.buffer.flush()


def print_json(*values: Any) -> None:
    """One line for each value."""
    print_lines(map(msgspec.json.encode, values))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], show_headings: bool = True
) -> None:
    """Numbers go to the right. No cell is read as markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=show_headings)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        for column, cell in zip(table.columns, row, strict=True):
            if isinstance(cell, int | float):
                column.justify = "right"
        table.add_row(*(Text(_cell_text(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, int) else "" if cell is None else printable(str(cell))
