"""`check` against LIEF and delvewheel, and against itself on ten times the files."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import TORCHSHIP, Job, race, row

import torchship
from torchship.system.wheels import fetch_wheel

LIEF = """
import lief, pathlib, sys
for path in pathlib.Path(sys.argv[1]).glob("*.dll"):
    binary = lief.PE.parse(path)
    [entry.name for dll in binary.imports for entry in dll.entries]
    [entry.name for entry in binary.get_export().entries] if binary.has_exports else []
"""
API = "import sys, torchship; assert torchship.check(sys.argv[1:]).ok"


def check(*paths: str | Path) -> Job:
    return Job("torchship", [TORCHSHIP, "check", "-q", *paths])


def rows(scratch: Path, torch: str) -> Iterator[str]:
    wheel = fetch_wheel(torchship.Context(), f"torch=={torch}")
    libraries = torchship.get_libtorch(wheel).path / "lib"
    api = Job("API", [sys.executable, "-c", API, libraries])
    ours, through_api, lief = race(
        check(libraries), api, Job("LIEF reads the tables", [sys.executable, "-c", LIEF, libraries])
    )
    yield row(f"`check` of `torch/lib` {torch}", ours, lief)
    yield row("the same through the API", through_api, lief)
    show = [sys.executable, "-m", "delvewheel", "show", "--analyze-existing", "--ignore-existing", wheel]
    yield row(f"`check` of the wheel {torch}", *race(check(wheel), Job("`delvewheel show`", show), repeats=3))


def scaling(scratch: Path, libraries: Path) -> Iterator[str]:
    small = sorted(libraries.glob("*.dll"), key=lambda path: path.stat().st_size)[0]
    for count in (200, 2000):
        for number in range(count):
            package = scratch / str(count) / "site-packages" / f"package{number // 4}"
            package.mkdir(parents=True, exist_ok=True)
            shutil.copy(small, package / f"module{number}.pyd")
    many, few = race(check(scratch / "2000"), Job("200", check(scratch / "200").command))
    yield row("`check` of 2,000 extension modules", many, few, cost=True)
