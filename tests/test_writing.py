"""Every command that writes, on a full disk and beside a second copy of itself."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import COMMAND, cli, refusal, snapshot, write

import torchship

WRITERS = {
    "new": ["new", "out/project"],
    "new in a folder": ["new", "out"],
    "folder": ["bundle", "app.exe", "-o", "out/dist"],
    "zip": ["bundle", "app.exe", "-o", "out/dist.zip"],
    "page": ["inspect", "app.exe", "--html", "out/page.html"],
    "export": ["libtorch", "export", "small", "out/libtorch.zip"],
}


@pytest.fixture
def folder(forge, empty_store):
    forge.link("app.exe")
    forge.link("libtorch/lib/c10.dll", exports=["f"])
    write(forge.folder / "libtorch/share/cmake/Torch/TorchConfig.cmake")
    write(forge.folder / "libtorch/include/big.h", os.urandom(1 << 16))
    torchship.get_libtorch(forge.folder / "libtorch", name="small")
    (forge.folder / "out").mkdir()
    return forge.folder


@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_leaves_nothing_and_two_at_once_leave_one_result(folder, writer):
    resource = pytest.importorskip("resource")
    environ = {"PYTHONDONTWRITEBYTECODE": "1"}
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900))}
    assert "File too large" in refusal(cli(*WRITERS[writer], cwd=folder, env=environ, **limit))
    assert not list((folder / "out").iterdir())

    with ThreadPoolExecutor(2) as pool:
        codes = sorted(pool.map(lambda _: cli(*WRITERS[writer], cwd=folder).returncode, range(2)))
    assert codes in ([0, 0], [0, 2])
    together = snapshot((folder / "out").rename(folder / "together"))
    (folder / "out").mkdir()
    assert cli(*WRITERS[writer], cwd=folder).returncode == 0
    assert snapshot(folder / "out") == together


@pytest.mark.skipif(os.name == "nt", reason="Windows sends no SIGINT to one process")
@pytest.mark.parametrize("output", ["dist", "dist.zip"])
def test_ctrl_c_clears_up(folder, output):
    big = write(folder / "big", os.urandom(1 << 20) * 300)
    command = [*COMMAND, "bundle", "app.exe", "-o", f"out/{output}", "--include", big]
    # A shell's background jobs start with the signal ignored.
    hear = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, **hear) as process:
        while not any((folder / "out").iterdir()):
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("error: interrupted\n")
    assert (process.returncode, list((folder / "out").iterdir())) == (130, [])
