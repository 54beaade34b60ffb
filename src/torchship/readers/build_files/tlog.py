"""MSBuild's records of the commands that it ran: a line of inputs after ^, then the arguments."""

import re
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.readers.build_files import BuildFile, Command, text_of

NAME = re.compile(r"(?i)(cl|clang-cl|link|lld-link|lib)\b.*\.command\.\d+\.tlog")


def read(*paths: Path) -> BuildFile:
    commands = {}
    for path in paths:
        records = re.split(r"(?m)^\^", text_of(path))[1:]
        if not records:
            raise TorchshipError(f"{path} is not a command log of MSBuild's: it has no line that starts with ^")
        folder = path.parent.name.removesuffix(".tlog") if path.parent.name.endswith(".tlog") else ""
        config = next(
            (part for part in reversed(path.parts[-4:-1]) if re.fullmatch(r"(?i)debug|rel\w+|minsizerel", part)), ""
        )
        for record in records:
            inputs, _, arguments = record.partition("\n")
            named = NAME.match(path.name)
            tool = named[1].lower() if named else "link" if "/OUT:" in arguments.upper() else "cl"
            # A later build appends, and its record of the same inputs is the true one.
            line = f"{tool} {' '.join(arguments.splitlines())}"
            commands[path, inputs] = Command(line, inputs.strip() if "cl" in tool else "", target=folder, config=config)
    return BuildFile(paths[0], list(commands.values()))
