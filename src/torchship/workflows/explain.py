"""The cause and the fix behind an error log."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

from torchship.errors import FormatError, TorchshipError
from torchship.findings import Report
from torchship.models.libtorch import LibTorch
from torchship.readers import library
from torchship.readers.log import interesting_lines
from torchship.readers.source import mapped_bytes
from torchship.rules import logs, unresolved
from torchship.system.context import Context
from torchship.workflows.libtorch import resolve_libtorch


def explain(log: str | Path | IO[bytes], *, torch: str | Path | None = None, context: Context | None = None) -> Report:
    """Read a configure, compile, link or run log. With `torch`, unresolved symbols are looked up in it."""
    if isinstance(log, str | Path) and not Path(log).exists():
        raise TorchshipError(f"{log} does not exist")
    libtorch = resolve_libtorch(context or Context(), str(torch), None) if torch else None
    with Path(log).open("rb") if isinstance(log, str | Path) else nullcontext(log) as stream:
        return explain_stream(stream, Path(log).name if isinstance(log, str | Path) else "the log", libtorch)


def explain_stream(stream: IO[bytes], name: str, libtorch: LibTorch | None) -> Report:
    lines = interesting_lines(stream, logs.wanted_lines())
    is_link = any(unresolved.symbol_in(line.text) for line in lines)
    return Report.of(logs.judge(name, lines, _import_libraries(libtorch) if libtorch and is_link else None))


def _import_libraries(libtorch: LibTorch) -> dict[str, list[bytes]]:
    symbols = {}
    for path in sorted((libtorch.root / "lib").glob("*.lib")):
        if (libtorch.libraries / path.with_suffix(".dll").name).exists():
            with suppress(FormatError), mapped_bytes(path) as data:
                symbols[path.name] = sorted({name.removeprefix(b"__imp_") for name in library.symbols(data)})
    return symbols
