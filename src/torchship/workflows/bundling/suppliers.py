"""Where a bundle's files come from, and on whose terms."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.knowledge.families import MKL, family_of
from torchship.models.libtorch import DIST_INFO, LibTorch, licence_files
from torchship.models.msvc_tree import redistributable_folders
from torchship.models.site import site_above
from torchship.models.tree import Disk, File, Folder
from torchship.models.vc_runtime import Version
from torchship.readers.metadata import Metadata, name_in, read_metadata
from torchship.readers.text import read_text
from torchship.rules.wording import dotted
from torchship.system import digests
from torchship.system.atomic import locked, replacing_folder
from torchship.system.conda import LICENCES, conda_prefix
from torchship.system.context import Context
from torchship.system.toolchains import msvc_root

VC_RUNTIME_NAME = "Microsoft Visual C++ runtime"
_CONDA_PLATFORMS = {"x64": "win-64", "arm64": "win-arm64"}


@dataclass(frozen=True)
class Component:
    """Somebody else's software."""

    name: str
    version: str
    licence_files: tuple[Path, ...] = ()
    metadata: Metadata | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class Supply:
    """Folders whose files have one origin."""

    folders: tuple[Folder, ...]
    component: Component | None = None

    def named(self, name: str) -> list[File]:
        return [file for folder in self.folders for file in folder.named(name)]


class Suppliers:
    def __init__(self, context: Context, libtorch: LibTorch | None, folders: Sequence[Path]) -> None:
        self._context = context
        self._disk = Disk()
        self._fetched: set[str] = set()
        self.libtorch = self._libtorch(libtorch) if libtorch else None
        self.local = [self.libtorch] if self.libtorch else []
        self.local += [self._folder(folder) for folder in dict.fromkeys(folders)]

    def fetch_for(self, name: str, importer: File) -> Iterator[Supply]:
        """The wheels that are declared to hold a DLL, fetched one by one."""
        family = family_of(name)
        if not family or not family.distribution or family.distribution == "torch":
            return
        known = [supply.component.metadata for supply in self.local if supply.component]
        declared = [text for metadata in known if metadata for text in metadata.windows_requirements()]
        wanted = [text for text in declared if re.fullmatch(family.distribution, name_in(text))]
        if family is MKL and importer.family is MKL and importer.image.version:
            # The official zips have MKL's core and no metadata. The kernels have to be of that very release.
            wanted = [f"mkl=={dotted(importer.image.version[:2])}.*"]
        stem = re.split(r"[\d_.-]", name)[0].removesuffix("lt")
        for text in sorted(wanted, key=lambda text: stem not in text):
            if text not in self._fetched:
                self._fetched.add(text)
                self.local.append(self._wheel(text))
                yield self.local[-1]

    def vc_runtimes(self, machine: str, least: Version) -> Iterator[Supply]:
        """Each source of a whole VC++ runtime, best first. The caller takes the first that will do."""
        root = msvc_root(self._context)
        if root and (folders := redistributable_folders(root, machine)):
            yield self._runtime(folders, ())
        yield from (self._runtime([f.path for f in supply.folders if f.path], ()) for supply in self.local)
        if platform := _CONDA_PLATFORMS.get(machine):
            # The second is fetched only when a toolset has outgrown the stored one.
            for name, bound in ((f"vc-{machine}", ""), (f"vc-{machine}-{dotted(least)}", f">={dotted(least)}")):
                specs = [f"vc14_runtime{bound}", f"vcomp14{bound}"]
                prefix = conda_prefix(self._context, name, specs, "the VC++ runtime", platform)
                yield self._runtime([prefix], licence_files(prefix / LICENCES / "vc14_runtime"))

    def _runtime(self, paths: Sequence[Path], licences: Sequence[Path]) -> Supply:
        supply = Supply(tuple(map(self._disk.folder, paths)))
        versions = [file.image.version for file in supply.named("vcruntime140.dll") if not file.damage]
        return Supply(supply.folders, Component(VC_RUNTIME_NAME, dotted(min(versions, default=())), tuple(licences)))

    def _libtorch(self, libtorch: LibTorch) -> Supply:
        component = Component("torch", libtorch.version, tuple(libtorch.licence_files), libtorch.metadata)
        return Supply((self._disk.folder(libtorch.libraries),), component)

    def _folder(self, path: Path) -> Supply:
        if not path.is_dir():
            raise TorchshipError(f"{path} is not a folder to search")
        folder = self._disk.folder(path)
        libtorch = LibTorch.find(path)
        if libtorch and libtorch.libraries == path:
            return self._libtorch(libtorch)
        site = site_above(folder)
        metadata = site.distribution_of(folder.files()[0]) if site and folder.files() else None
        info = site.dist_infos[metadata.name].path if site and metadata and metadata.name in site.dist_infos else None
        return Supply((folder,), _component(info) if info else _component(path / DIST_INFO))

    def _wheel(self, requirement: str) -> Supply:
        folder = unpacked_libraries(self._context, requirement)
        return Supply((self._disk.folder(folder),), _component(folder / DIST_INFO))


def unpacked_libraries(context: Context, wheel: str | Path, index_url: str | None = None) -> Path:
    """A folder in the store with a wheel's DLLs side by side, and its metadata."""
    from torchship.system.wheels import fetch_wheel

    wheel = wheel if isinstance(wheel, Path) else fetch_wheel(context, wheel, index_url)
    folder = context.cache / "libraries" / f"{wheel.stem}-{digests.sha256(context, wheel)[:8]}"
    with locked(context, folder):
        if not folder.is_dir():
            from torchship.readers.archive import read_archive
            from torchship.system.unpack import unpack

            members = {}
            for member in read_archive(wheel):
                top, _, rest = member.name.partition("/")
                if top.endswith(".dist-info"):
                    members[f"{DIST_INFO}/{rest}"] = member
                elif member.name.lower().endswith((".dll", ".pyd")):
                    members[member.name.rpartition("/")[2]] = member
            with replacing_folder(folder) as staging:
                unpack(members, staging, context.progress, f"Unpacking {wheel.name}")
    return folder


def _component(dist_info: Path) -> Component | None:
    if not (dist_info / "METADATA").is_file():
        return None
    metadata = read_metadata(read_text(dist_info / "METADATA"))
    return Component(metadata.name, metadata.version, tuple(licence_files(dist_info)), metadata)
