"""From C++ that uses PyTorch to a Windows folder that runs on a clean machine.

Names are imported when first used, because start-up time is most of a check.
"""

from torchship._version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from torchship.errors import TorchshipError
    from torchship.findings import Finding, Ignore, Report, Severity, Unchecked
    from torchship.system.clean_room import Streams
    from torchship.system.context import Context, Progress
    from torchship.system.store import Entry
    from torchship.workflows.audit import Audit, audit
    from torchship.workflows.build import build
    from torchship.workflows.build_libtorch import SourceBuild, build_libtorch
    from torchship.workflows.bundle import Bundle, bundle
    from torchship.workflows.check import check
    from torchship.workflows.explain import explain
    from torchship.workflows.inspect import Inspection, inspect
    from torchship.workflows.integrate import integrate
    from torchship.workflows.libtorch import export_libtorch, get_libtorch, list_libtorch, remove_libtorch
    from torchship.workflows.new import new
    from torchship.workflows.run import Run, run
    from torchship.workflows.settings import Settings, SourceSettings, read_settings

_HOMES = {
    "errors": ("TorchshipError",),
    "findings": ("Finding", "Ignore", "Report", "Severity", "Unchecked"),
    "system.context": ("Context", "Progress"),
    "system.store": ("Entry",),
    "workflows.audit": ("Audit", "audit"),
    "workflows.explain": ("explain",),
    "workflows.build": ("build",),
    "workflows.build_libtorch": ("SourceBuild", "build_libtorch"),
    "workflows.bundle": ("Bundle", "bundle"),
    "workflows.check": ("check",),
    "workflows.libtorch": ("export_libtorch", "get_libtorch", "list_libtorch", "remove_libtorch"),
    "workflows.inspect": ("Inspection", "inspect"),
    "workflows.run": ("Run", "run"),
    "system.clean_room": ("Streams",),
    "workflows.integrate": ("integrate",),
    "workflows.new": ("new",),
    "workflows.settings": ("Settings", "SourceSettings", "read_settings"),
}

__all__ = [
    "Audit",
    "Bundle",
    "Context",
    "Entry",
    "Finding",
    "Ignore",
    "Inspection",
    "Progress",
    "Report",
    "Run",
    "Settings",
    "Severity",
    "SourceBuild",
    "SourceSettings",
    "Streams",
    "TorchshipError",
    "Unchecked",
    "__version__",
    "audit",
    "build",
    "build_libtorch",
    "bundle",
    "check",
    "explain",
    "export_libtorch",
    "get_libtorch",
    "inspect",
    "integrate",
    "list_libtorch",
    "new",
    "read_settings",
    "remove_libtorch",
    "run",
]  # fmt: skip


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"torchship.{module}"), name)
    raise AttributeError(f"module 'torchship' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
