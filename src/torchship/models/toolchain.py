"""A set of tools that makes x64 Windows binaries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torchship.models.msvc_tree import MsvcTree


@dataclass(frozen=True)
class Toolchain:
    name: str
    tools: Mapping[str, Path]
    """By the CMake variable that names each."""
    compile_flags: tuple[str, ...] = ()
    resource_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    environ: Mapping[str, str] = field(default_factory=dict)
    """What its tools need in their environment."""
    msvc: MsvcTree | None = None
    runtime_folders: tuple[Path, ...] = ()
    """Where the DLLs are that its own libraries stand for."""

    @property
    def is_mingw(self) -> bool:
        return self.name == "mingw"
