"""One input, as a stream of bytes, text or lines in bounded pieces."""

import codecs
import importlib
import io
import re
from collections.abc import Iterator
from itertools import chain

import webencodings

from expert_pool.errors import InvalidRecordError
from producers import limits
from producers.inputs.options import ReadOptions
from producers.inputs.report import Report
from producers.objects import well_formed

_CHUNK_BYTES = 256 * 1024
_HEAD_BYTES = 64 * 1024
_COMPRESSED = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY&|\x17rE8))|(?P<lzma>\xfd7zXZ)")
_WHOLE_FIRST_ROW = re.compile(rb"(?:\{.*\}|__label__.*)\r?\n")


class Source:
    """Its content can be read once. Readers raise InvalidRecordError when they cannot go on."""

    def __init__(
        self,
        name: str,
        stream: io.BufferedReader,
        options: ReadOptions,
        report: Report,
        path: str | None = None,
    ) -> None:
        self.name = name
        self.path = path
        self.options = options
        self.report = report
        self.charset: str | None = None  # What a web server said that it is.
        self._rest = self._read(stream)
        self.head = b""
        for chunk in self._rest:
            self.head += chunk
            # Rows that trickle in through a pipe must not wait for more to come.
            if (
                len(self.head) >= _HEAD_BYTES
                or options.format == "lines"
                or _WHOLE_FIRST_ROW.match(self.head)
            ):
                break

    def problem(self, line: int, cause: object) -> None:
        self.report.problem(f"{self.name}:{line}", cause)

    def chunks(self) -> Iterator[bytes]:
        return chain([self.head], self._rest)

    def whole(self, what: str, limit_bytes: int) -> bytes:
        data = bytearray()
        for chunk in self.chunks():
            data += chunk
            if len(data) > limit_bytes:
                raise limits.too_large(what, limit_bytes)
        return bytes(data)

    def load(self, what: str, limit_bytes: int) -> None:
        """Read to the end now, so that an input that is too large gives no records at all."""
        rest = io.BytesIO(self.whole(what, limit_bytes))
        rest.seek(len(self.head))
        self._rest = iter(lambda: rest.read(_CHUNK_BYTES), b"")

    def preview(self) -> str:
        """The text that the input starts with."""
        return self._decoder("replace").decode(self.head[:_HEAD_BYTES], len(self.head) < 4)

    def text(self) -> Iterator[str]:
        """With every line ending as LF. Bytes that do not decode are left for `check_text` to find."""
        decoder = self._decoder("surrogateescape")
        for chunk in self.chunks():
            yield decoder.decode(chunk)
        yield decoder.decode(b"", True)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines without their endings. One that is too long is reported and left out."""
        number, pieces, length = 1, [], 0
        for text in chain(self.text(), "\n"):
            first, *others = text.split("\n")
            if length <= limits.MAX_ROW_BYTES:
                pieces.append(first)
                length += len(first)
                if length > limits.MAX_ROW_BYTES:
                    self.problem(number, limits.too_large("the line", limits.MAX_ROW_BYTES))
            if others:
                if length <= limits.MAX_ROW_BYTES:
                    yield number, "".join(pieces)
                pieces = [others.pop()]
                length = len(pieces[0])
                yield from enumerate(others, number + 1)
                number += len(others) + 1

    def check_text(self, text: str) -> None:
        if well_formed(text) is not text:
            raise self.wrong_encoding(self.options.encoding or "UTF-8")

    @staticmethod
    def wrong_encoding(assumed: str) -> InvalidRecordError:
        return InvalidRecordError(
            f"the text is not {assumed}; name its encoding, as in --encoding windows-1252"
        )

    def _decoder(self, errors: str) -> io.IncrementalNewlineDecoder:
        decoder = webencodings.IncrementalDecoder(text_encoding(self.options.encoding or "utf-8"), errors)
        return io.IncrementalNewlineDecoder(decoder, translate=True)

    def _read(self, stored: io.BufferedReader) -> Iterator[bytes]:
        compressed = _COMPRESSED.match(stored.peek(8))
        stream = importlib.import_module(str(compressed.lastgroup)).open(stored) if compressed else stored
        position = 0
        try:
            while chunk := stream.read1(_CHUNK_BYTES):
                if stored.seekable():
                    self.report.advance(stored.tell() - position)
                    position = stored.tell()
                yield chunk
        except Exception as error:  # Each decompressor has exceptions of its own.
            if not compressed:
                raise
            raise InvalidRecordError(f"the compressed data is damaged or cut short: {error}") from None


def text_encoding(name: str) -> webencodings.Encoding:
    """Any of Python's codecs, for the webencodings calls that let a byte-order mark overrule it."""
    return webencodings.Encoding(name, codecs.lookup(name))
