"""Start-up, the remaining commands, and inputs far larger than a program's folder."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from checking import scaling
from harness import TORCHSHIP, Job, race, row

import torchship
from torchship.system.wheels import fetch_wheel

ENVIRONMENT = ("numpy", "scipy", "pandas", "scikit-learn", "opencv-python", "pillow", "pyarrow", "av", "pywin32")
LIEF = """
import lief, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.[dp][ly][ld]"):
    binary = lief.PE.parse(path)
    [entry.name for dll in binary.imports for entry in dll.entries]
    [entry.name for entry in binary.get_export().entries] if binary.has_exports else []
"""


def ours(*arguments: str | Path) -> Job:
    return Job("torchship", [TORCHSHIP, *arguments])


def rows(scratch: Path, torch: str) -> Iterator[str]:
    python = Job("a bare Python", [sys.executable, "-c", ""])
    for option in ("--version", "--help"):
        yield row(f"`{option}`", *race(ours(option), python, repeats=21), cost=True)
    yield from scaling(scratch, torchship.get_libtorch(torch).path / "lib")

    site = scratch / "site-packages"
    platform = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:", "--no-compile"]
    # pip would judge the dependencies' markers by this machine.
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, *platform]
    subprocess.run([*install, f"torch=={torch}", *ENVIRONMENT], check=True, capture_output=True)
    count = len(list(site.rglob("*.[dp][ly][ld]")))
    lief = Job("LIEF reads the tables", [sys.executable, "-c", LIEF, site])
    yield row(f"`check` of a site-packages with {count} binaries", *race(ours("check", site), lief, repeats=1))

    cudnn = fetch_wheel(torchship.Context(), "nvidia-cudnn-cu12==9.1.0.70")
    show = [sys.executable, "-m", "delvewheel", "show", "--analyze-existing", "--ignore-existing", cudnn]
    size = f"{cudnn.stat().st_size / 1e6:.0f} MB"
    yield row(
        f"`check` of cuDNN's wheel, {size}", *race(ours("check", cudnn), Job("`delvewheel show`", show), repeats=1)
    )

    wheel = fetch_wheel(torchship.Context(), f"torch=={torch}")

    def empty() -> None:
        shutil.rmtree(scratch / "unpacked", ignore_errors=True)

    get = Job("", ["env", f"TORCHSHIP_CACHE={scratch / 'unpacked'}", TORCHSHIP, "libtorch", "get", "-q", wheel], empty)
    unzip = Job("`python -m zipfile -e`", [sys.executable, "-m", "zipfile", "-e", wheel, scratch / "unpacked"], empty)
    yield row("`libtorch get` of a wheel on disk", *race(get, unzip, repeats=1))

    new = Job("", [TORCHSHIP, "new", scratch / "unpacked"], empty)
    yield row("`new`", *race(new))
    torchship.new(scratch / "app", template="stable-abi", torch=torch)
    folder = torchship.build(scratch / "app", toolchain="mingw").output
    yield row("`inspect --ops` of a bundle", *race(ours("inspect", "--ops", folder)))
    yield row("`run` of a matrix product, under Wine", *race(ours("run", "-q", folder / "app.exe"), repeats=3))
