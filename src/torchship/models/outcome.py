"""How a run of a program went."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from torchship.readers.wine_log import Trace


@dataclass(frozen=True)
class Outcome:
    program: Path
    exit_code: int | None
    """None where the time limit ended it. Wine keeps only the low byte."""
    trace: Trace
    under_wine: bool
    cpu: str | None = None

    def local(self, windows_path: str) -> Path | None:
        """Where a module is on this machine. Wine's own are nowhere."""
        if not self.under_wine:
            return Path(windows_path)
        path = PureWindowsPath(windows_path)
        return Path("/", *path.parts[1:]) if path.drive.upper() == "Z:" else None

    def module_at(self, address: int) -> tuple[str, int] | None:
        """The path of the module that an address lies above, and the offset in it."""
        below = [(base, index, path) for index, (path, base) in enumerate(self.trace.modules) if base <= address]
        return (max(below)[2], address - max(below)[0]) if below else None
