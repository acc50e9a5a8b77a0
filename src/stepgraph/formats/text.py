"""A text file as UTF-8, in blocks of whole lines that know where they came from."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.reader import Source
from stepgraph.formats.rows import Rows

BLOCK_BYTES = 4 << 20
HEAD_BYTES = 64 << 10
MAX_LINE_BYTES = 128 << 20

_COMMENT = re.compile(rb"[#%]|c\s")


class _Recoded(io.RawIOBase):
    """Text in any encoding and with any line ends, as UTF-8 with line feeds."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(max(len(buffer) // 4, 1)).encode()
        buffer[: len(data)] = data
        return len(data)


def as_utf8(stream: IO[bytes]) -> IO[bytes]:
    """The stream itself if its bytes can be parsed as they are, as nearly all can."""
    start = stream.read(HEAD_BYTES)
    stream.seek(0)
    encoding = json.detect_encoding(start)
    if encoding.startswith("utf-8") and (b"\n" in start or b"\r" not in start):
        return stream
    return io.BufferedReader(_Recoded(stream, encoding))


@dataclass(frozen=True)
class Head:
    """The first lines of a file."""

    data: bytes
    complete: bool
    """Whether they are the whole file."""
    recoded: bool = False

    @classmethod
    def of(cls, source: Source) -> "Head":
        with source.open() as stream:
            text = as_utf8(stream)
            data = text.read(HEAD_BYTES) + text.readline(16 * HEAD_BYTES)
            # A long run of comments must not hide the first rows.
            while len(data) < BLOCK_BYTES and _COMMENT.match(data, data.rfind(b"\n", 0, -1) + 1):
                if not (more := text.read(HEAD_BYTES) + text.readline(HEAD_BYTES)):
                    break
                data += more
            return cls(data, not text.read(1), text is not stream)

    @cached_property
    def lines(self) -> list[str]:
        text = self.data.decode("utf-8-sig", "replace").removesuffix("\n")
        return [line.rstrip("\r") for line in text.split("\n")]

    @cached_property
    def content(self) -> list[str]:
        """The lines that are neither blank nor comments, without their margins."""
        return [line for line in map(str.strip, self.lines) if line and line[0] not in "#%"]

    def offset(self, line: int) -> int:
        """Where a line starts, counting from 0."""
        return sum(len(text) + 1 for text in self.data.split(b"\n", line)[:line])


@dataclass(frozen=True)
class Block:
    """Whole lines that start at `offset`."""

    source: Source
    offset: int
    data: bytes

    @classmethod
    def reread(cls, source: Source, offset: int, length: int) -> "Block":
        with source.open() as stream:
            text = as_utf8(stream)
            _lines_in(text, offset)
            return cls(source, offset, text.read(length))

    def where(self, line: int) -> str:
        """`FILE, line N` for a line of this block. It costs a pass over the file up to here."""
        with self.source.open() as stream:
            return f"{self.source.name}, line {_lines_in(as_utf8(stream), self.offset) + line + 1}"

    def error(self, position: int, problem: str) -> InputError:
        line = self.data.count(b"\n", 0, position)
        return InputError(f"{self.where(line)}: {problem}")

    def lines(self) -> Rows:
        """The column `text`: lines without their margins, but for blank ones and comments."""
        # The leading line keeps Polars from taking the first bytes for a compression mark.
        text = pl.read_lines(b"\n" + self.data).to_series()[1:].str.strip_chars()
        rows = Rows(text.to_frame("text"), self.where, textual=True)
        filled = text.str.len_bytes() > 0
        return rows.keep(filled & ~text.str.starts_with("#") if b"#" in self.data else filled)

    def without_comments(self, marks: bytes, unless: bytes = b"") -> "Block":
        """Lines that start with any of `marks` become blank, unless a pattern follows it."""
        if not any(mark in self.data for mark in marks):
            return self
        comment = rb"\n[%s]%s[^\n]*" % (marks, b"(?!%s)" % unless if unless else b"")
        return replace(self, data=re.sub(comment, b"\n", b"\n" + self.data)[1:])


def _lines_in(stream: IO[bytes], length: int) -> int:
    lines = 0
    while length and (data := stream.read(min(length, BLOCK_BYTES))):
        lines += data.count(b"\n")
        length -= len(data)
    return lines


def blocks(
    stream: IO[bytes], source: Source, start: int, stop: int | None, quoted: bool = False
) -> Iterator[Block]:
    """The lines that begin from `start` up to `stop`. With `quoted`, no cut falls in quotes."""
    if start == 0:
        start = len(codecs.BOM_UTF8) if _starts_with_mark(stream) else 0
    elif stream.seekable():
        stream.seek(start - 1)
        start += len(stream.readline(MAX_LINE_BYTES)) - 1
    else:
        stream.read(start)
    while stop is None or start < stop:
        data = stream.read(BLOCK_BYTES if stop is None else min(BLOCK_BYTES, stop - start))
        if not data:
            return
        if not data.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                problem = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                raise Block(source, start, data).error(len(data), problem)
            data += rest
        if quoted and stop is None and b'"' in data and data.count(b'"') % 2:
            data += _rest_of_quote(stream)
        yield _checked(Block(source, start, data))
        start += len(data)


def _starts_with_mark(stream: IO[bytes]) -> bool:
    """Step over a byte order mark. A recoded stream, which cannot step back, has none."""
    if stream.seekable() and stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        stream.seek(0)
        return False
    return stream.seekable()


def _rest_of_quote(stream: IO[bytes]) -> bytes:
    rest = bytearray()
    while len(rest) < HEAD_BYTES and (line := stream.readline(MAX_LINE_BYTES)):
        rest += line
        if line.count(b'"') % 2:
            break
    return bytes(rest)


def _checked(block: Block) -> Block:
    if (position := block.data.find(b"\0")) >= 0:
        raise block.error(position, "this is not text: the file is damaged, or of another format")
    if not block.data.isascii():
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            raise block.error(error.start, "this is not UTF-8: save the file as UTF-8") from None
    return block
