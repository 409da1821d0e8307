"""Text files, web pages, and text with one document a line."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document
from producers import limits
from producers.inputs.readers.labels import empty_labels
from producers.inputs.source import Source
from producers.objects import checked, well_formed

_FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S*)\s*")


def read_text(source: Source) -> Iterator[Document]:
    return _whole_file(source, str.strip)


def read_html(source: Source) -> Iterator[Document]:
    from producers.markup import html_text

    return _whole_file(source, html_text)


def read_lines(source: Source) -> Iterator[Document]:
    return _each_line(source, lambda line: Document(text=line))


def read_fasttext(source: Source) -> Iterator[Document]:
    def document(line: str) -> Document:
        pieces = _FASTTEXT_LABEL.split(line, maxsplit=1_000)
        labels = [label.removesuffix(",") for label in pieces[1::2]]
        return Document(text="".join(pieces[::2]).strip(), labels=labels or empty_labels(source))

    return _each_line(source, document)


def _each_line(source: Source, document: Callable[[str], Document]) -> Iterator[Document]:
    for number, line in source.lines():
        if line := line.removeprefix("\ufeff").strip():
            try:
                source.check_text(line)
                yield checked(document(line))
            except InvalidRecordError as error:
                source.problem(number, error)


def _whole_file(source: Source, words_of: Callable[[str], str]) -> Iterator[Document]:
    text = ""
    for piece in source.text():
        text += piece
        if len(text) > limits.MAX_ROW_BYTES:
            error = limits.too_large("the file", limits.MAX_ROW_BYTES)
            raise InvalidRecordError(f"{error} for one document; --format lines reads one a line")
    source.check_text(text)
    if text := words_of(text):
        # The full path, so that a/1.txt and b/1.txt never replace each other, wherever they are read from.
        path = source.path and Path(source.path)
        yield Document(id=well_formed(str(path.resolve())) if path and path.is_file() else None, text=text)
    else:
        source.report.note("empty files, skipped")
