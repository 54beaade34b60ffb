"""The messages of known failures. signatures.toml explains the fields."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Signature:
    rule: str
    anchors: Sequence[str]
    pattern: str
    message: str
    fix: str
    severity: str = "error"
    after: str | None = None
    after_anchors: Sequence[str] = ()
    unless: str | None = None
    needs_error: bool = False
    yields: bool = False
    causes: Sequence[str] = ()
    decide: str | None = None


@cache
def signatures() -> tuple[Signature, ...]:
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return tuple(Signature(**fields) for fields in tomllib.loads(text)["signature"])
