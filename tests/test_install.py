"""The package as a user gets it, far from this checkout."""

import os
import shutil
import subprocess
import sys
import venv

import pytest
from support import PRODUCT, REPOSITORY, cli, under_wine

import torchship


def test_the_public_api_and_the_version():
    assert all(getattr(torchship, name) for name in torchship.__all__)
    assert cli("--version").stdout == f"torchship {torchship.__version__}\n"


@pytest.mark.long
@pytest.mark.parametrize("how", ["wheel", pytest.param("git", marks=pytest.mark.git)])
def test_installed_elsewhere(tmp_path, wine, how):
    home = tmp_path / "Über straße"
    source = home / "source"
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "src"):
        source.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if name == "src" else shutil.copy)(REPOSITORY / name, source / name)
    venv.create(home / "env")
    pip = [sys.executable, "-m", "pip", "-q"]
    if how == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", home, source], check=True)
        (package,) = home.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
            subprocess.run([*git, *command], check=True)
        package = f"git+{source.as_uri()}"
    subprocess.run([*pip, "--python", home / "env", "install", "--no-compile", package], check=True)
    shutil.rmtree(source)

    environ = {**os.environ, "TORCHSHIP_CACHE": str(home / "the störe")}
    template, toolchain = ("stable-abi", "mingw") if how == "wheel" else ("app", "clang-cl")
    for command in (
        ["new", "démo", "--template", template],
        ["build", "démo", "--torch", "2.9.1", "--toolchain", toolchain],
    ):
        subprocess.run([home / "env/bin/torchship", *command], cwd=home, env=environ, check=True)
    assert under_wine(wine, home / "démo/dist/demo.exe").stdout.strip() == PRODUCT
    shutil.rmtree(home)
