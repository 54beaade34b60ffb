"""`build` after an edit, against compiling that file with no precompiled header. It needs TORCHSHIP_MSVC."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from harness import TORCHSHIP, Job, race, row

import torchship

SMALL = """#include <torch/torch.h>
#include <iostream>
int main() { std::cout << torch::matmul(torch::rand({2, 2}), torch::eye(2)) << "\\n"; }
"""


def rows(scratch: Path, torch: str) -> Iterator[str]:
    torchship.new(scratch, torch=torch)
    source, build = scratch / "main.cpp", scratch / "build"
    command = [TORCHSHIP, "build", "-q", scratch, "--toolchain", "clang-cl", "--build-dir", build]

    def edit() -> None:
        source.write_text(f"{source.read_text()}// edited\n")

    yield row(f"`build` with nothing to do, torch {torch}", *race(Job("torchship", command)))
    plain = shlex.split(json.loads((build / "compile_commands.json").read_bytes())[0]["command"])
    for what, text in (("the `app` template", source.read_text()), ("a three-line program", SMALL)):
        source.write_text(text)
        timings = race(Job("clang-cl compiles the file", plain, cwd=build), Job("torchship", command, edit), repeats=2)
        yield row(f"`build` after editing {what}", *reversed(timings))
