"""The few lines of a log that matter, found at the speed of a search and in bounded memory."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from ahocorasick_rs import BytesAhoCorasick

_CHUNK = 1 << 20
_LONGEST_LINE = 4096
_CONTEXT_LINES = 8
MOST_PER_ANCHOR = 500
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
# CI's time stamps and markers, and MSBuild's project numbers.
_PREFIX = re.compile(r"(?:\ufeff|\d{4}-\d\d-\d\d[T ][\d:.,]+Z? ?|\[[\d:.T Z-]{8,}\] ?|\s*\d+>|##\[\w+\])*")


@dataclass(frozen=True)
class Line:
    position: int
    text: str
    before: str
    following: tuple[str, ...]


def interesting_lines(stream: IO[bytes], anchors: Iterable[str], is_wanted: Callable[[str], bool]) -> list[Line]:
    """The distinct lines that hold an anchor and are wanted. An anchor is dropped when it has brought enough."""
    active = sorted({anchor.encode() for anchor in anchors})
    searcher = BytesAhoCorasick(active)
    lines: dict[str, Line] = {}
    kept: Counter[bytes] = Counter()
    position = 0
    for chunk, own in _chunks(stream):
        end = 0
        for index, start, _ in searcher.find_matches_as_indexes(chunk):
            if start >= own:
                break
            if start < end or kept[active[index]] >= MOST_PER_ANCHOR:
                continue
            low = max(start - _LONGEST_LINE, end)
            begin = max(chunk.rfind(b"\n", low, start) + 1, chunk.rfind(b"\r", low, start) + 1, low)
            end = chunk.find(b"\n", start, start + _LONGEST_LINE) % (start + _LONGEST_LINE + 1)
            text = _cleaned(chunk[begin:end])
            if text not in lines and is_wanted(text):
                kept[active[index]] += 1
                around = (
                    chunk[max(begin - _LONGEST_LINE, 0) : begin].rstrip().rpartition(b"\n")[2],
                    chunk[end + 1 : end + _LONGEST_LINE],
                )
                following = tuple(map(_cleaned, around[1].splitlines()[:_CONTEXT_LINES]))
                lines[text] = Line(position + begin, text, _cleaned(around[0]), following)
        position += own
        if len(still := [anchor for anchor in active if kept[anchor] < MOST_PER_ANCHOR]) < len(active):
            active, searcher = still, BytesAhoCorasick(still)
    return list(lines.values())


def _chunks(stream: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """UTF-8 without colours. Each has a length that is its own; the rest is context, and comes again."""
    data = stream.read(_CHUNK)
    encoding = json.detect_encoding(data)
    recode = None if encoding.startswith("utf-8") else codecs.getincrementaldecoder(encoding)("replace")
    held = b""
    while data:
        chunk = held + (recode.decode(data).encode("utf-8", "replace") if recode else data)
        chunk = _COLOUR.sub(b"", chunk) if b"\x1b" in chunk else chunk
        data = stream.read(_CHUNK)
        cut = max(len(chunk) - _LONGEST_LINE, 0)
        own = len(chunk) if not data else chunk.rfind(b"\n", max(cut - _LONGEST_LINE, 0), cut) + 1 or cut
        yield chunk, own
        held = chunk[own:]


def _cleaned(line: bytes) -> str:
    text = line.decode("utf-8", "replace").rstrip()
    prefix = _PREFIX.match(text)
    return text[prefix.end() :] if prefix else text
