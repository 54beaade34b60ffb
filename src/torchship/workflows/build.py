"""The main job: get LibTorch, configure, compile, bundle and check."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.findings import Ignore, Report
from torchship.knowledge.build_settings import CONFIGS
from torchship.models.msvc_tree import debug_runtime_folders
from torchship.models.vc_runtime import generation
from torchship.readers.cmake_reply import Target, read_targets
from torchship.system.atomic import locked, replacing_file
from torchship.system.context import Context
from torchship.system.toolchains import HOW_TO_GET_MSVC
from torchship.workflows.bundle import Bundle, is_zip, make_bundle, require_usable
from torchship.workflows.cmake_driver import BuildFolder
from torchship.workflows.cmake_setup import FULL_API_MARK, cmake_files
from torchship.workflows.integrate import assemble_kit
from torchship.workflows.kit import Kit
from torchship.workflows.settings import Settings, settings_in


def build(
    project: str | Path = ".",
    *,
    torch: str | Path | None = None,
    config: str | None = None,
    toolchain: str | None = None,
    output: str | Path | None = None,
    jobs: int | None = None,
    settings: Settings | None = None,
    context: Context | None = None,
) -> Bundle:
    """Build a CMake project into a Windows folder. Without `settings`, its torchship.toml is read."""
    context, source = context or Context(), Path(project).resolve()
    if not (source / "CMakeLists.txt").is_file():
        raise TorchshipError(f"{source} has no CMakeLists.txt", "Name a CMake project, or start one: torchship new DIR")
    settings = (settings or settings_in(source)).override(
        torch=torch and str(torch), config=config, toolchain=toolchain, output=output and Path(output)
    )
    destination = (settings.output or source / "dist").resolve()
    require_usable(context, destination)
    kit = assemble_kit(context, settings)
    if kit.libtorch.is_debug and settings.config != "debug":
        raise TorchshipError(f"{kit.libtorch.root} is a debug LibTorch", "Use --config debug, or a release LibTorch.")
    name = kit.toolchain.name
    path = settings.build_dir or source / "build" / f"{name}-{settings.config}"
    folder = BuildFolder(context, path.resolve(), kit.toolchain)
    context.progress.step(f"Building {source.name} with {name} on torch {kit.libtorch.version}, {settings.config}")
    with locked(context, folder.path):
        folder.claim()
        defines = {"CMAKE_BUILD_TYPE": CONFIGS[settings.config], **settings.define}
        if not folder.configure(source, cmake_files(kit), defines):
            return Bundle(_failure(kit, folder, source), destination)
        audited = _audit(kit, folder)
        if not audited.ok:
            return Bundle(audited, destination)
        if not folder.compile(settings.targets, jobs):
            return Bundle(_failure(kit, folder, source) + audited, destination)
        targets = read_targets(folder.path)
        result = _bundle(kit, targets, _shipped(targets, settings.targets, source), destination)
        if result.written:
            _keep_symbols(targets, result)
    return replace(result, report=result.report + audited)


def _bundle(kit: Kit, targets: Sequence[Target], shipped: Sequence[Target], destination: Path) -> Bundle:
    msvc, remark = kit.toolchain.msvc, None
    settings = replace(kit.settings, search=(*kit.search, *_library_folders(targets)))
    if kit.libtorch.is_debug and msvc:
        remark = "This is a true debug build, with the debug C++ runtime: it is for your own machines only."
        settings = settings.override(search=debug_runtime_folders(msvc), ignore=[Ignore("not-redistributable", remark)])
    elif settings.config == "debug" and msvc:
        remark = (
            "This LibTorch is a release build, so your code is unoptimised and debuggable but uses the release C++ "
            "runtime (/MD, no _DEBUG). A debug LibTorch gives a true debug build."
        )
    binaries = [target.binary for target in shipped if target.binary]
    toolset = generation(msvc.toolset) if msvc else ()
    return replace(
        make_bundle(kit.context, settings, kit.libtorch, binaries, destination, toolset=toolset), remark=remark
    )


def symbols_folder(output: Path) -> Path:
    return output.with_name(f"{output.stem if is_zip(output) else output.name}-symbols")


def _shipped(targets: Sequence[Target], named: Sequence[str], source: Path) -> list[Target]:
    built = [target for target in targets if target.binary and target.binary.is_file()]
    own = [target for target in built if not target.is_fetched]
    chosen = [target for target in built if target.name in named]
    if not named:
        installed = [target for target in own if target.is_installed]
        has_programs = any(target.kind == "EXECUTABLE" for target in own)
        chosen = installed if any(t.kind == "EXECUTABLE" or not has_programs for t in installed) else own
        if has_programs:  # a shared library is then shipped where something loads it
            chosen = [target for target in chosen if target.kind != "SHARED_LIBRARY" or target.is_installed]
    if not chosen:
        raise TorchshipError(f"{source} builds no program or DLL" + f" named {', '.join(named)}" * bool(named))
    return chosen


def _library_folders(targets: Sequence[Target]) -> list[Path]:
    """A prebuilt library keeps its DLL beside its import library, or in a `bin` next door."""
    linked = [folder for target in targets for folder in target.library_folders]
    folders = [target.binary.parent for target in targets if target.binary]
    folders += [each for folder in linked for each in (folder, folder.parent / "bin")]
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def _keep_symbols(targets: Sequence[Target], result: Bundle) -> None:
    shipped = {file.path for file in result.files}
    for target in targets:
        if target.binary and target.binary.name in shipped:
            for symbols in {target.binary.with_suffix(".pdb"), *target.artifacts}:
                if symbols.suffix == ".pdb" and symbols.is_file():
                    with replacing_file(symbols_folder(result.output) / symbols.name) as staging:
                        shutil.copyfile(symbols, staging)


def _audit(kit: Kit, folder: BuildFolder) -> Report:
    """No static library is shipped from here, so what they hold is of no concern."""
    settings = replace(kit.settings, torch=str(kit.libtorch.root))
    report = folder.audit(settings)
    return replace(report, findings=tuple(f for f in report.findings if f.rule != "embedded-debug-info"))


def _failure(kit: Kit, folder: BuildFolder, source: Path) -> Report:
    needs_msvc = rf"{FULL_API_MARK}|undefined reference to .(__imp__ZNK?\d+)?(at|c10|torch)(::|\d)"
    if kit.toolchain.is_mingw and re.search(needs_msvc, folder.log.read_text("utf-8")):
        raise TorchshipError(
            f"{source.name} uses LibTorch's full C++ API, which needs Microsoft's ABI: MinGW builds only programs "
            "on the stable C ABI",
            HOW_TO_GET_MSVC,
        )
    return folder.explain_failure(kit.libtorch)
