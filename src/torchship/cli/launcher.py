"""What CMake puts in front of the compiler and the linker: python -m torchship.cli.launcher KIND SETTINGS TOOL..."""

import json
import os
import subprocess
import sys
from pathlib import Path


def main(kind: str, settings_file: str, *command: str) -> int:
    settings = json.loads(Path(settings_file).read_bytes())
    if kind == "link":
        from torchship.workflows.anchoring import anchored

        return subprocess.call(anchored(command, [Path(folder) for folder in settings["search"]]))
    from torchship.system.context import Context
    from torchship.workflows.precompile import compile_file

    context = Context({**os.environ, "TORCHSHIP_CACHE": settings["cache"]})
    if not (result := compile_file(context, settings["stamp"], settings["archiver"], command)):
        return subprocess.call(command)
    sys.stdout.buffer.write(result[1])
    return result[0]


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}")
    except KeyboardInterrupt:
        sys.exit(130)
