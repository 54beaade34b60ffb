"""What Wine says about a program, and telling that from what the program itself writes."""

import re
from dataclasses import dataclass, field

DEBUG_CHANNELS = "-all,err+module,err+seh,+loaddll"
_KEPT_ERRORS = 1 << 18

_OWN_LINE = re.compile(
    rb"(?:[0-9a-f]{4}:(?:trace|err|warn|fixme):\w+:|^wine: |wine: (?=Unhandled|Call from)"
    rb"|^Read the Wine Developers Guide|^qemu-x86_64: warning)[^\n]*\n",
    re.MULTILINE,
)
_LOADED = re.compile(r'Loaded L"((?:[^"\\]|\\.)*)" at ([0-9A-Fa-f]+): (\w+)')
_ABSENT = re.compile(r'Library (\S+) \(which is needed by L"((?:[^"\\]|\\.)*)"\) not found')
_UNIMPLEMENTED = re.compile(r"to unimplemented function (\S+\.dll)\.(\S+), aborting", re.IGNORECASE)
_UNHANDLED = re.compile(r"wine: (?:Unhandled )?(.+?) at address ([0-9A-Fa-f]+)")
_FAILED_FAST = re.compile(r"Unhandled exception code ([0-9a-f]+) flags \w+ addr 0x([0-9a-f]+)")
_FAILED_TO_START = re.compile(r'"([^"]+)" failed to initialize')
_CODES = {
    "page fault": 0xC0000005, "illegal instruction": 0xC000001D, "stack overflow": 0xC00000FD,
    "division by zero": 0xC0000094, "privileged instruction": 0xC0000096, "breakpoint": 0x80000003,
}  # fmt: skip


@dataclass
class Trace:
    """What was seen of a running program, under Wine or under Windows' debugging interface."""

    modules: list[tuple[str, int]] = field(default_factory=list)
    """The Windows path and the address of each, in the order of loading."""
    absent: list[tuple[str, str]] = field(default_factory=list)
    """Each DLL that was not found, with the path of its importer."""
    unimplemented: tuple[str, str] | None = None
    exception: tuple[int, int] | None = None
    """The code and the address of the one that ended the program."""
    failed_to_start: str | None = None
    errors: bytes = b""
    """The end of what the program wrote to standard error."""


def separate(chunk: bytes, trace: Trace) -> bytes:
    """Record Wine's lines, and return the rest."""
    for line in _OWN_LINE.findall(chunk):
        _record(line.decode("utf-8", "replace"), trace)
    rest = _OWN_LINE.sub(b"", chunk)
    trace.errors = (trace.errors + rest)[-_KEPT_ERRORS:]
    return rest


def _record(line: str, trace: Trace) -> None:
    if match := _LOADED.search(line):
        trace.modules.append((_unescaped(match[1]), int(match[2], 16)))
    elif match := _ABSENT.search(line):
        trace.absent.append((match[1], _unescaped(match[2])))
    elif match := _UNIMPLEMENTED.search(line):
        trace.unimplemented = trace.unimplemented or (match[1], match[2])
    elif match := _FAILED_TO_START.search(line):
        trace.failed_to_start = match[1]
    elif match := _FAILED_FAST.search(line):
        trace.exception = trace.exception or (int(match[1], 16), int(match[2], 16))
    elif match := _UNHANDLED.search(line):
        number = re.search(r"exception 0x([0-9a-f]{8})", match[1])
        code = int(number[1], 16) if number else next((c for text, c in _CODES.items() if text in match[1]), 0)
        trace.exception = trace.exception or (code, int(match[2], 16))


def _unescaped(text: str) -> str:
    units = re.sub(r"\\([0-9a-f]{4}|.)", lambda m: chr(int(m[1], 16)) if len(m[1]) == 4 else m[1], text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
