"""`audit` and `explain` against the least that reading their input costs.

TORCHSHIP_BENCH_BUILD names a configured PyTorch, as `torchship libtorch build --configure-only` leaves one.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import TORCHSHIP, Job, race, row


def rows(scratch: Path, torch: str) -> Iterator[str]:
    build = Path(os.environ["TORCHSHIP_BENCH_BUILD"])
    commands = build / "compile_commands.json"
    entries = json.loads(commands.read_bytes())
    load = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", commands]
    ours = Job("that", [TORCHSHIP, "audit", commands])
    yield row(
        f"`audit` of PyTorch's {len(entries):,} compile commands", *race(ours, Job("loading the JSON", load)), cost=True
    )
    copies = [
        {**entry, "command": entry["command"].replace(" /nologo", f" /nologo -DCOPY{copy}")}
        for copy in range(10)
        for entry in entries
    ]
    (scratch / commands.name).write_text(json.dumps(copies))
    yield row("ten times the steps", *race(Job("", [TORCHSHIP, "audit", scratch / commands.name]), ours), cost=True)
    yield row("`audit` of its whole build folder", *race(Job("", [TORCHSHIP, "audit", build])))

    # Its configure log and command lines with a warning after each, over and over, and then the failure.
    warning = "a.h(12): warning C4251: 'c10::Error::msg_': class needs to have dll-interface\n"
    steps = "".join(f"[1/9] {entry['command']}\n{warning}" for entry in entries)
    block = (build / "torchship/build.log").read_bytes() + steps.encode()
    with (scratch / "log").open("wb") as log:
        while log.tell() < 500e6:
            log.write(block)
        log.write(b"LINK : fatal error LNK1181: cannot open input file 'NOTFOUND.lib'\n")
    # grep stops at the first match when it writes to /dev/null.
    grep = Job("`grep -c error`", ["sh", "-c", 'grep -c error "$0" | cat', scratch / "log"])
    yield row(
        "`explain` of a 500 MB log", *race(Job("", [TORCHSHIP, "explain", scratch / "log"]), grep, repeats=3), cost=True
    )
