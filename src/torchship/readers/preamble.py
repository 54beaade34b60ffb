"""The includes that a C++ file starts with, as far as they can be precompiled without changing its meaning."""

import re
from pathlib import Path

from torchship.readers.text import decode

_DEEPEST = 8
_LONGEST = 1 << 16
_BLANK = re.compile(r"(?:\s++|//(?:[^\\\n]|\\\r?.)*+|/\*.*?\*/)*+", re.DOTALL)
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*(?:<([^>\n]+)>|"([^"\n]+)")')
_GUARD = re.compile(r"#[ \t]*pragma[ \t]+once\b|#[ \t]*ifndef[ \t]+(\w+)\s+#[ \t]*define[ \t]+\1[ \t]*(?=\r?\n)")
_TORCH = re.compile(r"(torch|ATen|c10)/[\w/]+\.h")
# These have guards, so the file's own second inclusion does nothing. <cassert> is meant to be included again.
_STANDARD = re.compile(r"(?!cassert)[a-z_]+")
_SLOW = ("torch/torch.h", "torch/all.h", "torch/script.h", "torch/extension.h", "torch/types.h", "ATen/ATen.h")


def read_preamble(source: Path) -> list[str]:
    """Its leading headers in their order, up to the last of torch's. None unless they are worth precompiling."""
    headers = _leading(source, 0)
    while headers and not _TORCH.fullmatch(headers[-1]):
        headers.pop()
    return headers if any(header in _SLOW for header in headers) else []


def _leading(path: Path, depth: int) -> list[str]:
    with path.open("rb") as file:
        text = decode(file.read(_LONGEST))

    def skip(position: int) -> int:
        blank = _BLANK.match(text, position)
        return blank.end() if blank else position

    position = skip(0)
    headers: list[str] = []
    if depth and (guard := _GUARD.match(text, position)):
        position = skip(guard.end())
    while include := _INCLUDE.match(text, position):
        name = include[1] or include[2]
        if include[2] and (path.parent / name).is_file():
            # The project's own header: what it starts with comes next, and its own text ends the preamble.
            return headers + (_leading(path.parent / name, depth + 1) if depth < _DEEPEST else [])
        if not _TORCH.fullmatch(name) and not (include[1] and _STANDARD.fullmatch(name)):
            break
        headers.append(name)
        position = skip(include.end())
    return headers
