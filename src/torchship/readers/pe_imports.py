"""A PE file's import and delay-import tables."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from torchship.errors import FormatError
from torchship.readers.pe_layout import Directory, Layout

MAX_DLLS = 4_096
MAX_SYMBOLS = 500_000
MAX_SYMBOL_BYTES = 64 << 20

Symbol = bytes | int
"""A name, or an ordinal."""


@dataclass(frozen=True, eq=False)
class Import:
    dll: str
    symbols: dict[Symbol, int]
    """Each with its hint: where the linker saw it in the DLL's table of names."""
    delayed: bool = False


def read_imports(layout: Layout) -> tuple[Import, ...]:
    imports: list[Import] = []
    symbol_count = symbol_bytes = 0
    for name, table, base, delayed in _descriptors(layout):
        symbols: dict[Symbol, int] = {}
        for symbol, hint in _symbols(layout, table, base):
            symbols[symbol] = hint
            symbol_count += 1
            symbol_bytes += 0 if isinstance(symbol, int) else len(symbol)
            if symbol_count > MAX_SYMBOLS or symbol_bytes > MAX_SYMBOL_BYTES:
                raise FormatError(f"it imports over {MAX_SYMBOLS:,} symbols or {MAX_SYMBOL_BYTES >> 20} MB of names")
        imports.append(Import(dll_name(layout.string(name)), symbols, delayed))
        if len(imports) > MAX_DLLS:
            raise FormatError(f"it imports over {MAX_DLLS:,} DLLs")
    return tuple(imports)


def dll_name(raw: bytes) -> str:
    """The file that the loader looks for: a name with no extension means a DLL."""
    name = raw.decode("utf-8", "replace")
    return name if "." in name else f"{name}.dll"


def _descriptors(layout: Layout) -> Iterator[tuple[int, int, int, bool]]:
    address, _ = layout.directory(Directory.IMPORTS)
    while address:
        lookup_table, name, address_table = layout.unpack("<I8xII", address)
        if not name or not address_table:
            break
        yield name, lookup_table or address_table, 0, False
        address += 20
    address, _ = layout.directory(Directory.DELAY_IMPORTS)
    while address:
        attributes, name, lookup_table = layout.unpack("<II8xI", address)
        if not name:
            break
        base = 0 if attributes & 1 or layout.is_64_bit else layout.image_base  # Visual C++ 6 wrote pointers
        yield name - base, lookup_table - base, base, True
        address += 32


def _symbols(layout: Layout, table: int, base: int) -> Iterator[tuple[Symbol, int]]:
    entry = struct.Struct("<Q" if layout.is_64_bit else "<I")
    by_ordinal = 1 << (8 * entry.size - 1)
    data, start, end = layout.locate(table)
    for offset in range(start, end - entry.size + 1, entry.size):
        (value,) = entry.unpack_from(data, offset)
        if not value:
            return
        if value & by_ordinal:
            yield value & 0xFFFF, 0
        else:
            yield layout.string(value - base + 2), int.from_bytes(layout.read(value - base, 2), "little")
    raise FormatError("an import table has no end")
