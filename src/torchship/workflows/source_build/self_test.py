"""Trying a new LibTorch the way that it will be used: a program is built on it, bundled and run."""

import shutil
from dataclasses import replace
from pathlib import Path

from torchship.findings import Ignore, Report
from torchship.models.libtorch import LibTorch
from torchship.models.msvc_tree import debug_runtime_folders
from torchship.system.clean_room import Streams
from torchship.workflows.bundle import make_bundle
from torchship.workflows.cmake_driver import BuildFolder
from torchship.workflows.run import run
from torchship.workflows.settings import Settings


def trial_settings(settings: Settings, folder: BuildFolder, libtorch: LibTorch, mkl: Path | None) -> Settings:
    """For a bundle that is only run here."""
    settings = settings.override(search=[mkl / "bin"] if mkl else [])
    if libtorch.is_debug and (msvc := folder.toolchain.msvc):
        return settings.override(search=debug_runtime_folders(msvc), ignore=[Ignore("not-redistributable", "debug")])
    return settings


def self_test(folder: BuildFolder, libtorch: LibTorch, mkl: Path | None) -> Report:
    context, name = folder.context, folder.runner.name_of
    context.progress.step("Trying it")
    home = folder.own_files / "self-test"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    source = Path(shutil.copy(Path(__file__).with_suffix(".cpp"), home))
    flags = [
        "/nologo",
        "/EHsc",
        "/O1",
        "/bigobj",
        "/MDd" if libtorch.is_debug else "/MD",
        f"/std:c++{libtorch.cxx_standard}",
    ]
    libraries = [name(libtorch.root / "lib" / library) for library in ("torch_cpu.lib", "c10.lib")]
    compiler = folder.toolchain.tools["CMAKE_CXX_COMPILER"]
    if not folder.run([compiler, *flags, f"/I{name(libtorch.root / 'include')}", source.name, *libraries], home):
        return folder.explain_failure(libtorch)
    settings = trial_settings(Settings(), folder, libtorch, mkl)
    bundle = make_bundle(context, settings, libtorch, [source.with_suffix(".exe")], home / "bundle")
    if not bundle.written:
        return bundle.report
    with (home / "output.txt").open("wb") as output:
        result = run(
            bundle.output / "self_test.exe", streams=Streams(stdout=output, stderr=output), timeout=600, context=context
        )
    printed = tuple((home / "output.txt").read_text("utf-8", "replace").splitlines()[-6:])
    findings = tuple(replace(finding, evidence=(*finding.evidence, *printed)) for finding in result.report.findings)
    return bundle.report + replace(result.report, findings=findings)
