"""Which files a bundle needs: the loader model is run, and fed what it misses, until it misses nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.knowledge import families, windows
from torchship.knowledge.families import family_of
from torchship.models.deployment import Deployment, Input
from torchship.models.loader import Link, Process
from torchship.models.processes import Loaded, load
from torchship.models.search import Origin, fits
from torchship.models.tree import BINARY_SUFFIXES, File, Folder
from torchship.models.vc_runtime import Version, least_runtime
from torchship.models.wants import How
from torchship.readers.torchscript import Model
from torchship.workflows.bundling.suppliers import Component, Suppliers, Supply
from torchship.workflows.settings import Settings

YOUR_BUILD = "your build"


@dataclass(frozen=True)
class Item:
    """A file of the bundle."""

    name: str
    content: Path | bytes
    origin: str
    reason: str
    component: Component | None = None


class Planner:
    def __init__(self, suppliers: Suppliers, settings: Settings, toolset: Version = ()) -> None:
        self._suppliers = suppliers
        self._settings = settings
        self._toolset = toolset
        self._root = Folder()
        self._root.anchor = ""
        self._named: list[File] = []
        self.items: dict[str, Item] = {}

    def add_binary(self, path: Path) -> None:
        if not path.is_file():
            raise TorchshipError(f"{path} " + ("is a folder, not a binary" if path.exists() else "does not exist"))
        if file := self.add(Item(path.name, path, YOUR_BUILD, "named for bundling")):
            if file.damage:
                raise TorchshipError(f"{path} is not a valid Windows binary: {file.damage}")
            self._named.append(file)

    def add_extra(self, path: Path) -> None:
        if not path.exists():
            raise TorchshipError(f"{path} does not exist")
        for each in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if each.is_file():
                self.add(Item(each.relative_to(path.parent).as_posix(), each, "your files", "named for including"))

    def add(self, item: Item) -> File | None:
        if earlier := self.items.get(item.name.lower()):
            if earlier.content == item.content:
                return None
            raise TorchshipError(f"two files would both be {item.name} in the bundle: {earlier.origin}, {item.origin}")
        self.items[item.name.lower()] = item
        return self._root.add(item.name, path=item.content) if isinstance(item.content, Path) else None

    def take(self, supply: Supply, file: File, reason: str) -> None:
        origin = str(supply.component) if supply.component else f"folder {file.path.parent.name}"
        if added := self.add(Item(file.name, file.path, origin, reason, supply.component)):
            added.is_copy_of(file)

    def complete(self, models: Sequence[Model]) -> Loaded:
        """Add all that is needed. The runtime comes last, when it is known how new it has to be."""
        loaded = self.load()
        while self._add_libraries(loaded) or self._add_mentioned(loaded) or self._add_for_models(loaded, models):
            loaded = self.load()
        if self._settings.vc_runtime == "bundled" and self._add_vc_runtime(loaded):
            loaded = self.load()
        return loaded

    def load(self) -> Loaded:
        # A library that is named on its own is known to be loaded, as when it is given to `check`.
        named = [Input(file.name, self._root, [file], is_file=True) for file in self._named]
        taken = [f for folder in self._root.walk() for f in folder.files() if f.key.endswith(BINARY_SUFFIXES)]
        return load(
            Deployment(
                [*named, Input("bundle", self._root, taken)],
                baseline=self._settings.cpu,
                installs_vc_runtime=self._settings.vc_runtime == "installer",
            )
        )

    def _add_libraries(self, loaded: Loaded) -> bool:
        count = len(self.items)
        for process in loaded.processes:
            for link in process.links:
                name = link.want.key
                if name in self.items or windows.precedes_search(name) or family_of(name) in _NOT_FROM_FOLDERS:
                    continue
                if found := self._choose(process, link):
                    self.take(*found, _reason(link))
        return len(self.items) > count

    def _choose(self, process: Process, link: Link) -> tuple[Supply, File] | None:
        """The first file that has every symbol; failing that the first of the name, so that a rule says why."""
        importer, name = link.importer.file, link.want.key
        supplies: Iterable[Supply] = list(self._suppliers.local)
        if link.found.origin is Origin.WINDOWS:
            # An application's own dbghelp.dll or DirectML.dll is there for a reason. System32's is not ours to ship.
            supplies = (supply for supply in supplies if not supply.named("ntdll.dll"))
        else:
            supplies = chain(supplies, self._suppliers.fetch_for(name, importer))
        first = None
        for supply in supplies:
            for file in supply.named(name):
                first = first or (supply, file)
                if supply is self._suppliers.libtorch and file.family in (families.TORCH, families.TORCH_GPU):
                    return first  # another LibTorch's copy is not what was asked for, and would mix two builds
                if file.damage or not fits(file, process.machine) or process.binder.bind(link.want, file).missing:
                    continue
                is_part = importer.family is file.family is families.MKL
                if not is_part or file.image.version[:2] == importer.image.version[:2]:
                    return supply, file
        return None if link.found.origin is Origin.WINDOWS else first

    def _add_mentioned(self, loaded: Loaded) -> bool:
        """What the user's own code may pass to LoadLibrary, where the folders have it."""
        count = len(self.items)
        for file in (file for process in loaded.processes for file in process.modules):
            if file.family or not file.loads_by_name:
                continue
            for name in sorted(file.mentioned_names - {file.key, file.image.exports.name.lower()} - self.items.keys()):
                if family_of(name) in (None, families.TORCH, families.TORCH_GPU) and not windows.is_part_of_windows(
                    name
                ):
                    for supply, found in ((s, f) for s in self._suppliers.local for f in s.named(name)):
                        if not found.damage and found.image.is_dll and fits(found, file.image.machine):
                            self.take(supply, found, How.BY_NAME.by(file.name))
                            break
        return len(self.items) > count

    def _add_for_models(self, loaded: Loaded, models: Sequence[Model]) -> bool:
        """A library that registers an operator which a model needs and the bundle lacks."""
        there = [file for file in loaded.deployment.binaries if not file.damage]
        for model in models:
            absent = [name for name in sorted(model.operators) if not any(f.operators.provides(name) for f in there)]
            for supply in self._suppliers.local if absent else ():
                for file in (file for folder in supply.folders for file in folder.files()):
                    if file.key in self.items or not file.key.endswith((".dll", ".pyd")) or file.family or file.damage:
                        continue
                    if name := next(filter(file.operators.provides, absent), None):
                        self.take(supply, file, f"registers {name} for {model.name}")
                        return True
        return False

    def _add_vc_runtime(self, loaded: Loaded) -> bool:
        links = [
            link
            for process in loaded.processes
            for link in process.links
            if link.is_absent and family_of(link.want.key) is families.VC_RUNTIME
        ]
        if not links:
            return False
        least = max(self._toolset, *(least_runtime(link.importer.file) for link in links))
        machine = links[0].importer.file.image.machine
        for supply in self._suppliers.vc_runtimes(machine, least):
            if files := _closure(supply, links, machine, least):
                for file, reason in files.items():
                    if file.key not in self.items:
                        self.take(supply, file, reason)
                return True
        return False


_NOT_FROM_FOLDERS = (families.VC_RUNTIME, families.PYTHON, families.DEBUG_PYTHON, families.DRIVER)


def _closure(supply: Supply, links: Sequence[Link], machine: str, least: Version) -> dict[File, str] | None:
    """The runtime's files that these links lead to, if it has them all and is new enough."""
    files: dict[File, str] = {}
    pending = [(link.want.key, _reason(link)) for link in links]
    for name, reason in pending:
        file = next(iter(supply.named(name)), None)
        if not file and name.startswith("mfc"):  # only Visual Studio has MFC, and its absence gets a finding
            continue
        if not file or file.damage or file.image.version < least:
            return None
        if file not in files:
            if machine != file.image.machine:
                return None
            files[file] = reason
            wanted = (each.dll.lower() for each in file.image.imports if not each.delayed)
            pending += [(dll, f"imported by {file.name}") for dll in wanted if family_of(dll) is families.VC_RUNTIME]
    return files


def _reason(link: Link) -> str:
    return link.want.how.by(link.importer.file.name) + (f" {link.want.known.when}" if link.want.known else "")
