"""Phrases that findings share."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from torchship.findings import Severity

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def listing(items: Iterable[str], most: int = 4) -> str:
    """'a, b and c', or 'a, b, c and 7 more'."""
    names = list(dict.fromkeys(items))
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size / 1e3:.0f} kB"


def error_if(certain: bool) -> Severity:
    return Severity.ERROR if certain else Severity.WARNING


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
