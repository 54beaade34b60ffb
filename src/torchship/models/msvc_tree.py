"""Microsoft's headers, libraries and redistributables, in the layout of Visual Studio, xwin or msvc-wine."""

import re
from dataclasses import dataclass
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.models.tree import Disk, Folder

_X64 = ("x64", "x86_64")


@dataclass(frozen=True)
class MsvcTree:
    root: Path
    toolset: tuple[int, int]
    includes: tuple[Path, ...]
    libraries: tuple[Path, ...]
    tools: tuple[Path, ...]
    """The folders of cl.exe and rc.exe. xwin has neither."""


def open_msvc_tree(root: Path, kits: Path | None = None) -> MsvcTree:
    """`kits` is the Windows SDK, where it is installed apart from Visual Studio."""
    if not root.is_dir():
        raise TorchshipError(f"TORCHSHIP_MSVC names {root}, which is not a folder")
    disk = Disk()
    top = disk.folder(root)
    vc = _newest(top.find("vc/tools/msvc"), "include") or top.find("crt")
    sdk = _first(top, "windows kits/10", "kits/10", "sdk") or (disk.folder(kits) if kits and kits.is_dir() else None)

    def need(folder: Folder | None, what: str) -> Folder:
        if not folder:
            raise TorchshipError(
                f"{root} is not a whole MSVC tree: it has no {what}",
                "Set TORCHSHIP_MSVC to a Visual Studio with the C++ tools, or to what xwin or msvc-wine made.",
            )
        return folder

    headers = need(vc and vc.find("include"), "C++ headers (VC/Tools/MSVC or crt)")
    vc, sdk = need(vc, "C++ tools"), need(sdk, "Windows SDK")
    sdk_headers = need(_newest(sdk.find("include"), "um") or sdk.find("include"), "Windows SDK headers")
    sdk_libraries = need(_first(sdk, f"lib/{sdk_headers.name}", "lib"), "Windows SDK libraries")
    includes = [headers, *(need(sdk_headers.find(part), f"SDK {part} headers") for part in ("ucrt", "um", "shared"))]
    libraries = [
        need(_first(base, *(f"{part}/{arch}" for arch in _X64)), f"x64 {part} libraries")
        for base, part in ((vc, "lib"), (sdk_libraries, "ucrt"), (sdk_libraries, "um"))
    ]
    version = headers.file("crtversion.h")
    numbers = re.findall(r"_VC_CRT_M..OR_VERSION\s+(\d+)", version.text()) if version else []
    return MsvcTree(
        root,
        (int(numbers[0]), int(numbers[1])) if len(numbers) >= 2 else (14, 0),
        _paths(*includes, vc.find("atlmfc/include"), sdk_headers.find("winrt"), sdk_headers.find("cppwinrt")),
        _paths(*libraries, vc.find("atlmfc/lib/x64")),
        _paths(vc.find("bin/hostx64/x64"), sdk.find(f"bin/{sdk_headers.name}/x64")),
    )


def redistributable_folders(root: Path, machine: str, *, debug: bool = False) -> list[Path]:
    """Visual Studio's own VC++ runtime: one folder each for the C++ library, OpenMP and MFC."""
    versions = Disk().folder(root).find("vc/redist/msvc") if root.is_dir() else None
    redist = _newest(versions, machine)
    folder = redist.find(f"debug_nonredist/{machine}" if debug else machine) if redist else None
    return list(_paths(*folder.folders())) if folder else []


def debug_runtime_folders(tree: MsvcTree) -> list[Path]:
    """The debug runtime is also beside the compiler, and the debug UCRT is only in the SDK."""
    folders = (*redistributable_folders(tree.root, "x64", debug=True), *tree.tools, *(f / "ucrt" for f in tree.tools))
    return [folder for folder in folders if folder.is_dir()]


def _first(base: Folder, *paths: str) -> Folder | None:
    return next(filter(None, map(base.find, paths)), None)


def _newest(versions: Folder | None, holding: str) -> Folder | None:
    numbered = [f for f in (versions.folders() if versions else ()) if re.fullmatch(r"\d+(\.\d+)+", f.name)]
    whole = (folder for folder in numbered if folder.find(holding))
    return max(whole, key=lambda folder: tuple(map(int, folder.name.split("."))), default=None)


def _paths(*folders: Folder | None) -> tuple[Path, ...]:
    return tuple(folder.path for folder in folders if folder and folder.path)
