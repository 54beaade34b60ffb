"""Running CMake and Ninja on a project."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.findings import Finding, Report, Severity
from torchship.knowledge.build_settings import LEAKING_VARIABLES
from torchship.models.libtorch import LibTorch
from torchship.models.toolchain import Toolchain
from torchship.readers import cmake_reply
from torchship.system.atomic import write_if_changed
from torchship.system.context import Context
from torchship.system.process import run_logged
from torchship.workflows.audit import audit
from torchship.workflows.cmake_setup import TOOLCHAIN_FILE
from torchship.workflows.settings import Settings

_STATUS = re.compile(r"\[(\d+)/(\d+)\] ")


@dataclass(frozen=True)
class BuildFolder:
    context: Context
    path: Path
    toolchain: Toolchain

    @property
    def own_files(self) -> Path:
        return self.path / "torchship"

    @property
    def log(self) -> Path:
        return self.own_files / "build.log"

    def claim(self) -> None:
        """Configuring afresh discards CMake's cache, so the folder has to be ours."""
        if self.path.is_dir() and not self.own_files.is_dir() and any(self.path.iterdir()):
            raise TorchshipError(f"{self.path} holds files that torchship did not write", "Name another --build-dir.")
        self.own_files.mkdir(parents=True, exist_ok=True)
        write_if_changed(self.path / ".gitignore", "*\n")

    def configure(self, source: Path, files: Mapping[str, str], defines: Mapping[str, str]) -> bool:
        """Ninja re-runs CMake when the project changes. We do when our own settings change, and then afresh."""
        command = [_cmake(), "-S", str(source), "-B", str(self.path), "-G", "Ninja", "--fresh", "--no-warn-unused-cli"]
        variables = {
            "CMAKE_MAKE_PROGRAM": _ninja(),
            "CMAKE_TOOLCHAIN_FILE": (self.own_files / TOOLCHAIN_FILE).as_posix(),
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # PyTorch's tutorials long asked for 3.0
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            **defines,
        }
        command += [f"-D{name}={value}" for name, value in variables.items()]
        stamp = self.own_files / "configured"
        state = repr((command, sorted(files.items()), self._environ.get("CMAKE_PREFIX_PATH")))
        if stamp.is_file() and stamp.read_text("utf-8", "replace") == state and (self.path / "build.ninja").is_file():
            # Now rather than while compiling, so that the audit sees the project as it is.
            return run_logged(
                [_ninja(), "build.ninja"], self.log, self._environ, self.context.progress.output, self.path
            )
        stamp.unlink(missing_ok=True)
        for name, text in files.items():
            write_if_changed(self.own_files / name, text)
        write_if_changed(self.path / cmake_reply.QUERY, "")
        self.context.progress.step("Configuring")
        return run_logged(command, self.log, self._environ, self.context.progress.output) and write_if_changed(
            stamp, state
        )

    def compile(self, targets: Sequence[str], jobs: int | None, label: str = "Compiling") -> bool:
        jobs_text = str(jobs) if jobs else self._environ.get("CMAKE_BUILD_PARALLEL_LEVEL")
        command = [_ninja(), *(["-j", jobs_text] if jobs_text else []), "--", *targets]
        with self.context.progress.bar(label) as advance:

            def on_line(line: str) -> None:
                self.context.progress.output(line)
                if status := _STATUS.match(line):
                    advance(int(status[1]), int(status[2]))

            advance(0, 0)
            return run_logged(command, self.log, self._environ, on_line, cwd=self.path)

    def audit(self, settings: Settings) -> Report:
        return audit(self.path, settings=settings, context=replace(self.context, environ=self._environ)).report

    def explain_failure(self, libtorch: LibTorch | None) -> Report:
        from torchship.workflows.explain import explain_stream

        with self.log.open("rb") as stream:
            report = explain_stream(stream, self.log.name, libtorch)
        if report.ok:
            last_lines = tuple(self.log.read_text("utf-8").splitlines()[-5:])
            report = Report(
                (
                    Finding(
                        "build-failed", Severity.ERROR, self.log.name, "The build failed.", last_lines, "See the log."
                    ),
                )
            )
        first, *rest = report.findings
        return Report((replace(first, evidence=(*first.evidence, f"log: {self.log}")), *rest))

    @cached_property
    def _environ(self) -> dict[str, str]:
        environ = {k: v for k, v in self.context.environ.items() if not re.fullmatch(LEAKING_VARIABLES, k.upper())}
        path = os.pathsep.join(filter(None, (self.toolchain.environ.get("PATH"), environ.get("PATH"))))
        return {**environ, **self.toolchain.environ, "PATH": path, "NINJA_STATUS": "[%f/%t] "}


def _cmake() -> str:
    import cmake

    return str(Path(cmake.CMAKE_BIN_DIR, "cmake"))


def _ninja() -> str:
    import ninja

    return Path(ninja.BIN_DIR, "ninja.exe" if os.name == "nt" else "ninja").as_posix()
