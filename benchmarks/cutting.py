"""Size and inference time of stored LibTorch builds, side by side.

python benchmarks/cutting.py TIMER.exe "MODEL.pt SIZE..." NAME...
The timer and the models come from benchmarks/inference.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import torchship

ROUNDS = 11


def milliseconds(program: Path, arguments: list[str]) -> float:
    with tempfile.TemporaryFile() as output:
        if not torchship.run(program, arguments, streams=torchship.Streams(stdout=output)).ok:
            raise SystemExit(f"{program} failed")
        output.seek(0)
        return float(output.read())


def main(timer: str, arguments: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bundles = [torchship.bundle([timer], Path(scratch, name), torch=name) for name in names]
        rounds = [
            [milliseconds(each.output / Path(timer).name, arguments.split()) for each in bundles] for _ in range(ROUNDS)
        ]
    print("| LibTorch | torch_cpu.dll | Bundle | Inference, median | Fastest |\n|---|---|---|---|---|")
    for name, bundle, times in zip(names, bundles, zip(*rounds, strict=True), strict=True):
        sizes = {file.path: file.size / 1e6 for file in bundle.files}
        megabytes = f"{sizes['torch_cpu.dll']:.1f} MB | {sum(sizes.values()):.1f} MB"
        print(f"| {name} | {megabytes} | {statistics.median(times):.1f} ms | {min(times):.1f} ms |")


if __name__ == "__main__":
    main(*sys.argv[1:])
