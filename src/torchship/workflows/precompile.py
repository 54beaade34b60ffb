"""Compiling one file with torch's headers precompiled, once for each compiler, LibTorch and set of flags."""

import json
import os
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from torchship.readers.preamble import read_preamble
from torchship.system.atomic import locked, remove_folder, short_hash
from torchship.system.context import Context

MOST_KEPT = 12
_HOUR = 3600
_NOTE = b"Note: including file: "
_PER_FILE = re.compile(r"[/-](Fo|Fd|showIncludes$|c$|-$)")
# The project has its own precompiled header, forces an include, or hides its flags from us.
_IN_THE_WAY = re.compile(r"[/-](Y[cu]|FI|Zi$|ZI$|include|E$|P$|Xclang)|@")
_PCH_TROUBLE = re.compile(rb"C185[2-9]|C3859|C1076|C1093|C4599|precompiled header|PCH file|AST file")


def home_of(context: Context) -> Path:
    return context.cache / "pch"


def compile_file(context: Context, stamp: str, archiver: str, command: Sequence[str]) -> tuple[int, bytes] | None:
    """The compiler's status and output, or None where the file is to be compiled as it is.

    `stamp` changes with LibTorch, whose headers are therefore not watched one by one.
    """
    compiler, *arguments, source = command
    if any(map(_IN_THE_WAY.match, arguments)) or not Path(source).is_file():
        return None
    if not (headers := read_preamble(Path(source))):
        return None
    flags = [argument for argument in arguments if not _PER_FILE.match(argument)]
    is_relative = any(re.match(r"[/-]I(?![/\\]|\w:)", flag) for flag in flags)
    key = short_hash(compiler, _changed(compiler), stamp, flags, headers, is_relative and Path.cwd())
    header = _Header(context, home_of(context) / key, compiler, flags)
    if (watched := header.ready()) is None:
        with locked(context, header.folder):
            if (watched := header.ready()) is None:
                watched = header.create(headers, archiver)
        _evict(context, header.folder.parent)
    if not watched:
        return None
    status, output = _run([compiler, *header.use_flags(), *arguments, source])
    if status and _PCH_TROUBLE.search(output):
        return None
    # Ninja learns from these lines what else the object depends on.
    return status, b"".join(_NOTE + os.fsencode(path) + b"\n" for path in watched) + output


class _Header:
    def __init__(self, context: Context, folder: Path, compiler: str, flags: list[str]) -> None:
        self.folder = folder
        self._compiler = compiler
        self._flags = flags
        self._store = os.path.normcase(context.cache / "libtorch")
        self._record, self._text, self._pch = (folder / name for name in ("made.json", "torch.h", "torch.pch"))

    def ready(self) -> list[str] | None:
        """The files that it depends on: none where it could not be made, and None where it is yet to be."""
        with suppress(OSError, ValueError):
            times: dict[str, int] = json.loads(self._record.read_bytes())
            if all(_changed(path) == then for path, then in times.items()):
                os.utime(self._record)
                return list(times)
        return None

    def create(self, headers: list[str], archiver: str) -> list[str]:
        """Made in place, since it records its own path. The record comes last, and says that it is whole."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._record.unlink(missing_ok=True)
        self._text.write_text("".join(f"#include <{header}>\n" for header in headers))
        # The header's exported functions and debug types go in an object, which each user has to be linked with.
        empty, obj, product = self.folder / "torch.cpp", self.folder / "torch.obj", _library_of(self.folder)
        empty.write_text("")
        (self.folder / "link.h").write_text(f'#pragma comment(lib, "{product.name}")\n')
        _backdate(empty, self._text, self.folder / "link.h")
        create = [f"/Yc{self._text}", f"/FI{self._text}", f"/Fp{self._pch}", f"/Fo{obj}", "/showIncludes", "/c"]
        status, output = _run([self._compiler, *self._flags, *create, f"/Tp{empty}"])
        status = status or _run([archiver, f"/OUT:{product}", str(obj)])[0]
        if status:
            return []  # the plain compile shows the error
        _backdate(product)
        lines = (line.removeprefix(_NOTE).strip() for line in output.splitlines() if line.startswith(_NOTE))
        included = (os.path.abspath(os.fsdecode(line)) for line in lines)  # noqa: PTH100
        watched = [str(product), *(path for path in included if not os.path.normcase(path).startswith(self._store))]
        self._record.write_text(json.dumps({path: _changed(path) for path in watched}))
        return watched

    def use_flags(self) -> list[str]:
        return [f"/Yu{self._text}", f"/FI{self._text}", f"/Fp{self._pch}", f"/FI{self.folder / 'link.h'}"]


def _library_of(folder: Path) -> Path:
    """All are in one folder, which the CMake module puts on the linker's path."""
    return folder.with_name(f"torchship-{folder.name}.lib")


def _backdate(*paths: Path) -> None:
    """Ninja takes a file that is newer than the start of a compile for a change."""
    for path in paths:
        os.utime(path, (time.time() - _HOUR / 2,) * 2)


def _run(command: list[str]) -> tuple[int, bytes]:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return result.returncode, result.stdout


def _changed(path: str | Path) -> int:
    try:
        return os.stat(path).st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0


def _evict(context: Context, home: Path) -> None:
    """Each takes hundreds of megabytes. One that was used in the last hour may be in use now, and stays."""
    used = {folder: _changed(folder / "made.json") or _changed(folder) for folder in home.glob("[0-9a-f]*")}
    for folder in sorted(used, key=used.__getitem__)[:-MOST_KEPT]:
        if used[folder] < (time.time() - _HOUR) * 1e9:
            with suppress(OSError), locked(context, folder):
                _library_of(folder).unlink(missing_ok=True)
                remove_folder(folder)
