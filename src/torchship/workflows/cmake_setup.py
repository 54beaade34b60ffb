"""The CMake files that carry our settings into a project."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from torchship.knowledge import build_settings as flags
from torchship.models.libtorch import LibTorch
from torchship.models.toolchain import Toolchain

TOOLCHAIN_FILE = "toolchain.cmake"
MODULE_FILE = "torchship.cmake"
FULL_API_MARK = "torchship-the-full-api-needs-msvc"

_STATIC = Path(__file__).with_name("cmake_files")
_GUARD_FOLDER = "mingw-guard"
# Every use of the full API comes through one of these, and no header of the stable ABI does.
_FULL_API_HEADERS = (
    "torch/torch.h", "torch/all.h", "torch/script.h", "torch/library.h", "torch/extension.h", "ATen/ATen.h",
    "ATen/core/Tensor.h", "ATen/core/TensorBase.h", "c10/core/TensorImpl.h",
)  # fmt: skip


def cmake_files(libtorch: LibTorch, toolchain: Toolchain, baseline: str) -> dict[str, str]:
    """The text of each file, by its relative name."""
    files = {path.name: path.read_text("utf-8") for path in _STATIC.iterdir()}
    files[MODULE_FILE] = _module_header(libtorch, toolchain, baseline) + files[MODULE_FILE]
    files[TOOLCHAIN_FILE] = _toolchain_file(toolchain)
    if toolchain.is_mingw:
        # A missing include stops the compiler at once, where #error would let pages follow.
        files |= {f"{_GUARD_FOLDER}/{header}": f"#include <{FULL_API_MARK}>\n" for header in _FULL_API_HEADERS}
    return files


def quoted(value: object) -> str:
    """A CMake argument that stays text."""
    text = value.as_posix() if isinstance(value, Path) else str(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("$", "\\$").replace("@", "\\@") + '"'


def _module_header(libtorch: LibTorch, toolchain: Toolchain, baseline: str) -> str:
    compile_flags: tuple[str, ...]
    if toolchain.is_mingw:
        compile_flags = (*flags.MINGW_COMPILE, f"-march={baseline}")
        link_flags, optimised = flags.MINGW_LINK, flags.MINGW_LINK_OPTIMISED
    else:
        compile_flags = (*flags.MSVC_COMPILE, *flags.MSVC_BASELINES[baseline])
        link_flags, optimised = flags.MSVC_LINK, flags.MSVC_LINK_OPTIMISED
    variables = {
        "TORCHSHIP_TORCH_ROOT": libtorch.root,
        "TORCHSHIP_TORCH_IS_DEBUG": libtorch.is_debug,
        "TORCHSHIP_CXX_STANDARD": libtorch.cxx_standard,
        "TORCHSHIP_MINGW": toolchain.is_mingw,
        "TORCHSHIP_COMPILE_FLAGS": ";".join(compile_flags),
        "TORCHSHIP_LINK_FLAGS": ";".join(link_flags),
        "TORCHSHIP_OPTIMISED_LINK_FLAGS": ";".join(optimised),
    }
    return (
        f"# Written by torchship: settings for shipping a program on LibTorch. Include it after project().\n"
        f'{_assignments(variables)}set(TORCHSHIP_FILES "${{CMAKE_CURRENT_LIST_DIR}}")\n'
    )


def _toolchain_file(toolchain: Toolchain) -> str:
    variables: dict[str, object] = {}
    if os.name != "nt":
        variables |= {"CMAKE_SYSTEM_NAME": "Windows", "CMAKE_SYSTEM_PROCESSOR": "AMD64"}
        # CMake would find this machine's own libraries through the folders on PATH.
        variables["CMAKE_SYSTEM_IGNORE_PREFIX_PATH"] = "/;/usr;/usr/local;/opt/homebrew;/opt/local"
    variables |= toolchain.tools
    if not toolchain.is_mingw:
        variables["CMAKE_TRY_COMPILE_CONFIGURATION"] = "Release"  # a tree may lack the debug libraries
    variables |= {f"CMAKE_{language}_FLAGS_INIT": _command_line(toolchain.compile_flags) for language in ("C", "CXX")}
    variables["CMAKE_RC_FLAGS_INIT"] = _command_line(toolchain.resource_flags)
    for kind in ("EXE", "SHARED", "MODULE"):
        variables[f"CMAKE_{kind}_LINKER_FLAGS_INIT"] = _command_line(toolchain.link_flags)
    return (
        f"# Written by torchship: the {toolchain.name} toolchain, for -DCMAKE_TOOLCHAIN_FILE.\n"
        f"{_assignments(variables)}"
        f"if(NOT CMAKE_PROJECT_INCLUDE MATCHES {quoted(MODULE_FILE)} AND NOT _CMAKE_IN_TRY_COMPILE)\n"
        f'  list(APPEND CMAKE_PROJECT_INCLUDE "${{CMAKE_CURRENT_LIST_DIR}}/{MODULE_FILE}")\n'
        f"endif()\n"
    )


def _assignments(variables: Mapping[str, object]) -> str:
    return "".join(f"set({name} {quoted(value)})\n" for name, value in variables.items())


def _command_line(arguments: Iterable[str]) -> str:
    if os.name == "nt":
        return subprocess.list2cmdline(arguments)
    # Double quotes, which CMake's own splitting of flags understands as well as the shell.
    plain = set("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.:,")
    escapes = str.maketrans({char: f"\\{char}" for char in '\\"$`'})
    return " ".join(word if plain.issuperset(word) else f'"{word.translate(escapes)}"' for word in arguments)
