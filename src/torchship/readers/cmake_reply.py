"""A configured project's targets, from CMake's File API."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchship.errors import TorchshipError

QUERY = ".cmake/api/v1/query/client-torchship/codemodel-v2"


@dataclass(frozen=True)
class Target:
    name: str
    kind: str
    artifacts: tuple[Path, ...]
    is_installed: bool
    is_fetched: bool
    """Its sources lie in the build folder, as FetchContent leaves them."""
    library_folders: tuple[Path, ...]
    """Where the libraries on its link line are."""

    @property
    def binary(self) -> Path | None:
        is_loadable = self.kind in ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
        return self.artifacts[0] if is_loadable and self.artifacts else None


def read_targets(build: Path) -> list[Target]:
    replies = build / ".cmake/api/v1/reply"

    def read(name: str) -> Any:
        return json.loads((replies / name).read_bytes())

    try:
        index = read(max(path.name for path in replies.glob("index-*.json")))
        model = read(index["reply"]["client-torchship"]["codemodel-v2"]["jsonFile"])
        source = Path(model["paths"]["source"])
        return [_target(read(entry["jsonFile"]), source, build) for entry in model["configurations"][0]["targets"]]
    except (ValueError, KeyError, OSError):
        raise TorchshipError(
            f"CMake left no list of targets in {build}", "Delete that folder and build again."
        ) from None


def _target(fields: Any, source: Path, build: Path) -> Target:
    folders = []
    for part in fields.get("link", {}).get("commandFragments", ()):
        text = part["fragment"].replace('"', "").replace("\\ ", " ")
        if part["role"] == "libraries" and os.path.isfile(build / text):  # noqa: PTH113 (it may be too long for a name)
            folders.append((build / text).parent)
        elif part["role"] == "libraryPath":
            folders.append(build / re.sub(r"(?i:^[-/]libpath:)|^-L", "", text))
    return Target(
        fields["name"],
        fields["type"],
        tuple(build / artifact["path"] for artifact in fields.get("artifacts", ())),
        "install" in fields,
        (source / fields["paths"]["source"]).is_relative_to(build),
        tuple(dict.fromkeys(folders)),
    )
