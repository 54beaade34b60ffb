"""What PyTorch's build is asked for, and the proof that it has obeyed."""

import re
from collections.abc import Mapping
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.knowledge import build_settings, pytorch_options
from torchship.models.pytorch_tree import PyTorchTree
from torchship.models.steps import Build
from torchship.models.toolchain import windows_path
from torchship.system.context import Context
from torchship.system.wheels import unpacked_wheels
from torchship.workflows.cmake_setup import quoted
from torchship.workflows.settings import SourceSettings

HOOK_FILE = "profile.cmake"
_VALUES_FILE = "values.txt"
_FALSE = re.compile(r"(?i)|0|off|no|false|n|ignore|(.*-)?notfound")


def requested_options(tree: PyTorchTree, settings: SourceSettings) -> dict[str, str]:
    """The profile as far as this tree knows it, then the features, then the user's own."""
    features = {pytorch_options.FEATURES[name] for name in settings.features}
    tree.require_known([*features, *settings.define])
    switches = {
        **dict.fromkeys((*pytorch_options.OFF, *pytorch_options.FEATURES.values()), "OFF"),
        **dict.fromkeys(pytorch_options.ON, "ON"),
        # /Z7 swells objects and static libraries, but it is what a compiler cache can keep.
        "MSVC_Z7_OVERRIDE": "ON" if settings.launcher else "OFF",
        "BLAS": "Eigen" if settings.blas == "eigen" else "MKL",
    }
    options = {name: value for name, value in switches.items() if name in tree.options}
    options |= {
        "CMAKE_BUILD_TYPE": build_settings.CONFIGS[settings.config],
        **dict.fromkeys(features, "ON"),
        **settings.define,
    }
    tree.require_submodules(name for name, value in options.items() if is_on(value))
    return options


def is_on(value: str) -> bool:
    return not _FALSE.fullmatch(value)


def fetch_mkl(context: Context, settings: SourceSettings) -> Path | None:
    """A folder with `include`, `lib` and `bin`."""
    if settings.blas == "eigen":
        return None
    if settings.mkl and not re.fullmatch(r"[\d.]+", settings.mkl):
        return Path(settings.mkl).resolve()
    libraries = ("mkl-static",) if settings.blas == "mkl-static" else ("mkl-devel", "mkl")
    version = settings.mkl or pytorch_options.MKL_VERSION
    return (
        unpacked_wheels(context, [f"{name}=={version}" for name in (*libraries, "mkl-include", "intel-openmp")])
        / "Library"
    )


def with_blas(requested: Mapping[str, str], settings: SourceSettings, mkl: Path | None) -> dict[str, str]:
    """What was requested comes last, and so wins."""
    if not mkl:
        # FindOpenMP would link Visual Studio's libomp.lib into code that calls vcomp.
        return {"OpenMP_libomp_LIBRARY:FILEPATH": "OFF", "CMAKE_DISABLE_FIND_PACKAGE_MKL": "ON", **requested}
    options = {}
    for name in pytorch_options.MKL_LIBRARIES:
        # FindMKL takes a _dll.lib from anywhere before a static library, unless it is told the answer.
        library = mkl / "lib" / f"{name}{'_dll' * (settings.blas == 'mkl-dynamic')}.lib"
        if library.is_file():
            options[f"MKL_LIBRARIES_{name}_LIBRARY:FILEPATH"] = windows_path(library)
    prefixes = ";".join(filter(None, (windows_path(mkl), requested.get("CMAKE_PREFIX_PATH"))))
    return {**options, **requested, "CMAKE_PREFIX_PATH": prefixes}


def hook(settings: SourceSettings, names: list[str]) -> str:
    """Included after project(). PyTorch rewrites CMake's flag variables, and leaves these commands alone."""
    symbols = ("/Z7",) if settings.launcher else ("/Zi", "/FS")
    link = [flag for flag in build_settings.MSVC_LINK if settings.symbols or not flag.startswith(("/DEBUG", "/PDB"))]
    link += build_settings.MSVC_LINK_OPTIMISED if settings.config == "release" else ()
    compile_flags = [
        *pytorch_options.SEPARABLE,
        *(symbols if settings.symbols and settings.config == "release" else ()),
    ]
    return f"""# Written by torchship.
get_property(_torchship_seen GLOBAL PROPERTY TORCHSHIP_PROFILE SET)
if(_torchship_seen)
  return()
endif()
set_property(GLOBAL PROPERTY TORCHSHIP_PROFILE TRUE)
include(CheckFunctionExists) # FindBLAS counts on FindMKL having done it
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:{";".join(compile_flags)}>")
add_link_options({" ".join(f'"$<HOST_LINK:{flag}>"' for flag in link)})
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " {" ".join(f"{name}.lib" for name in build_settings.SYSTEM_LIBRARIES)}")

# An option can be overruled by a plain variable while the cache still shows what was asked for.
function(torchship_record_values)
  set(text "")
  foreach(name {" ".join(map(quoted, names))})
    string(APPEND text "${{name}}=${{${{name}}}}\\n")
  endforeach()
  file(WRITE "${{CMAKE_BINARY_DIR}}/torchship/{_VALUES_FILE}" "${{text}}")
endfunction()
cmake_language(DEFER CALL torchship_record_values)
"""


def require_obeyed(options: Mapping[str, str], own_files: Path) -> None:
    lines = (own_files / _VALUES_FILE).read_text("utf-8").splitlines()
    values = dict(line.partition("=")[::2] for line in lines)
    for name, asked in options.items():
        got = values.get(name, "")
        is_switch = re.fullmatch(r"(?i)on|off|true|false|yes|no|0|1", asked)
        # PyTorch adds to the flags and paths that it is given.
        if (is_on(got) != is_on(asked)) if is_switch else (name in ("BLAS", "CMAKE_BUILD_TYPE") and got != asked):
            raise TorchshipError(
                f"PyTorch's CMake files have changed {name} from {asked} to {got or 'nothing'}",
                f"Look for the reason in {own_files / 'build.log'}",
            )


def require_blas(settings: SourceSettings, build: Build) -> None:
    linked = {name for link in build.links if link.target == "torch_cpu" for name in link.libraries}
    wanted = {"mkl-static": {"mkl_core.lib"}, "mkl-dynamic": {"mkl_core_dll.lib"}, "eigen": set()}[settings.blas]
    if (got := {name for name in linked if name.startswith(("mkl_core", "mkl_rt"))}) != wanted:
        raise TorchshipError(f"torch_cpu would link {', '.join(sorted(got)) or 'no MKL'}, which is not {settings.blas}")
    if wanted and "libiomp5md.lib" not in linked:
        raise TorchshipError("MKL would run on one thread, since libiomp5md.lib was not found beside it")
