"""Cuts JSON that is not one value a line into its objects, without holding more than one."""

import re
from collections.abc import Generator, Iterator

from expert_pool.errors import InvalidRecordError
from producers import limits
from producers.inputs.source import Source

# A line's end closes a string too, so that one stray quote spoils only its own object.
_UP_TO_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\[\s\S])*+["\n])*+')
_FILLER = re.compile(r"[\s,\ufeff]*")


def json_values(source: Source) -> Iterator[tuple[int, str]]:
    """The items of a top-level array, or top-level values one after another, each with its line."""
    pieces = source.text()
    text = ""
    line = 1  # Of `start`, where the text that is not yet handed out begins.
    start = position = depth = opened = 0
    in_array = False
    while True:
        position = _UP_TO_BRACKET.match(text, position).end()  # type: ignore[union-attr]
        bracket = text[position : position + 1]
        if bracket in ("", '"'):
            if len(text) - start > limits.MAX_ROW_BYTES:
                raise _stop(line, limits.too_large("the JSON value", limits.MAX_ROW_BYTES))
            if not (more := _more(pieces, len(text) - start)):
                break
            text, position, start = text[start:] + more, position - start, 0
            continue
        if depth == 0:
            if in_array and (stray := next(_stray(text[start:position], line), None)):
                source.problem(stray[0], 'each item of the array must be an object such as {"text": "..."}')
                line += text.count("\n", start, position)
            else:
                line = yield from _stray(text[start:position], line)
            start = position
        position += 1
        if depth == 0 and bracket == "[]"[in_array]:
            in_array, start = not in_array, position
        elif bracket in "[{":
            depth, opened = depth + 1, opened + 1 if depth else 1
            if opened > limits.MAX_JSON_ITEMS:
                raise _stop(line, limits.too_many_items())
            if depth > limits.MAX_JSON_DEPTH:
                raise _stop(line, limits.too_deep())
        elif (depth := max(depth - 1, 0)) == 0:
            yield line, text[start:position]
            line, start = line + text.count("\n", start, position), position
    line = yield from _stray(text[start:], line)
    if in_array and depth == 0:
        source.problem(line, "the array has no closing ], so the file may be cut short")


def _more(pieces: Iterator[str], held: int) -> str:
    """Enough text that a long value is copied and scanned only a few times."""
    more = ""
    for piece in pieces:
        more += piece
        if len(more) > held // 4:
            break
    return more


def _stray(text: str, line: int) -> Generator[tuple[int, str], None, int]:
    """Hands out anything but commas that stands between objects, and returns the line after it."""
    skipped = _FILLER.match(text).end()  # type: ignore[union-attr]
    if skipped < len(text):
        yield line + text.count("\n", 0, skipped), text[skipped:].rstrip(", \t\n")
    return line + text.count("\n")


def _stop(line: int, error: InvalidRecordError) -> InvalidRecordError:
    return InvalidRecordError(f"at line {line}, {error}; the rest was not read")
