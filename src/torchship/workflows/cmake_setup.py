"""The CMake files that carry our settings into a project."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from torchship.knowledge import build_settings as flags
from torchship.models.libtorch import CONFIG
from torchship.models.toolchain import Toolchain
from torchship.system.toolchains import find_launcher
from torchship.workflows.kit import Kit
from torchship.workflows.precompile import home_of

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


def cmake_files(kit: Kit) -> dict[str, str]:
    """The text of each file, by its relative name."""
    static = (path for path in sorted(_STATIC.rglob("*")) if path.is_file())
    files = {path.relative_to(_STATIC).as_posix(): path.read_text("utf-8") for path in static}
    files[MODULE_FILE] = _module_header(kit) + files[MODULE_FILE]
    files[TOOLCHAIN_FILE] = _toolchain_file(kit.toolchain)
    stored = (kit.libtorch.root / CONFIG).stat().st_mtime_ns
    launcher = {
        "cache": str(kit.context.cache),
        "stamp": f"{kit.libtorch.root} {stored}",
        "archiver": str(kit.toolchain.tools.get("CMAKE_AR")),
    }
    files["launcher.json"] = json.dumps({**launcher, "search": [str(f) for f in (kit.libtorch.libraries, *kit.search)]})
    # A missing include stops the compiler at once, where #error would let pages follow.
    return files | {f"{_GUARD_FOLDER}/{header}": f"#include <{FULL_API_MARK}>\n" for header in _FULL_API_HEADERS}


def quoted(value: object) -> str:
    """A CMake argument that stays text."""
    text = value.as_posix() if isinstance(value, Path) else str(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("$", "\\$").replace("@", "\\@") + '"'


def _module_header(kit: Kit) -> str:
    libtorch, settings, vision = kit.libtorch, kit.settings, kit.torchvision
    variables = {
        "TORCH_ROOT": libtorch.root,
        "TORCH_IS_DEBUG": libtorch.is_debug,
        "CXX_STANDARD": libtorch.cxx_standard,
        "MSVC_COMPILE": ";".join((*flags.MSVC_COMPILE, *flags.MSVC_BASELINES[settings.cpu])),
        "MSVC_LINK": ";".join(flags.MSVC_LINK),
        "MSVC_LINK_OPTIMISED": ";".join(flags.MSVC_LINK_OPTIMISED),
        "MINGW_COMPILE": ";".join((*flags.MINGW_COMPILE, f"-march={settings.cpu}")),
        "MINGW_LINK": ";".join(flags.MINGW_LINK),
        "MINGW_LINK_OPTIMISED": ";".join(flags.MINGW_LINK_OPTIMISED),
        "SYSTEM_LIBRARIES": ";".join(flags.SYSTEM_LIBRARIES),
        "PYTHON": Path(sys.executable),
        "LAUNCHER": find_launcher(kit.context, settings.launcher) if settings.launcher else "",
        "PRECOMPILED": home_of(kit.context) if settings.precompile else "",
        "KEEP_OPERATORS": settings.keep_operators,
        "VISION_DLL": vision.dll if vision else "",
        "VISION_LIBRARY": vision.import_library if vision else "",
        "VISION_INCLUDE": vision.include if vision else "",
    }
    return (
        "# Written by torchship: settings for shipping a program on LibTorch. Include it after project().\n"
        + _assignments({f"TORCHSHIP_{name}": value for name, value in variables.items()})
        + 'set(TORCHSHIP_FILES "${CMAKE_CURRENT_LIST_DIR}")\n'
    )


def toolchain_variables(toolchain: Toolchain) -> dict[str, object]:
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
    return variables


def _toolchain_file(toolchain: Toolchain) -> str:
    return (
        f"# Written by torchship: the {toolchain.name} toolchain, for -DCMAKE_TOOLCHAIN_FILE.\n"
        f"{_assignments(toolchain_variables(toolchain))}"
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
