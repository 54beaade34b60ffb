"""The METADATA of a Python distribution."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: tuple[str, ...]
    licence: str

    def requirement(self, pattern: str) -> str | None:
        """What it asks, on 64-bit Windows, of a distribution whose name matches."""
        return next((text for text in self.windows_requirements() if re.fullmatch(pattern, name_in(text))), None)

    def windows_requirements(self) -> list[str]:
        from packaging.requirements import InvalidRequirement, Requirement

        windows = {
            "sys_platform": "win32", "platform_system": "Windows", "os_name": "nt", "platform_machine": "AMD64",
            "extra": "",
        }  # fmt: skip
        wanted = []
        for text in self.requires:
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                continue
            if not requirement.marker or requirement.marker.evaluate(windows):
                wanted.append(f"{requirement.name}{requirement.specifier}")
        return wanted


def name_in(requirement: str) -> str:
    """The canonical name that a requirement or a wheel's first field starts with."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def read_metadata(text: str) -> Metadata:
    headers = re.split(r"\r?\n\r?\n", text, maxsplit=1)[0]

    def values(field: str) -> list[str]:
        return [value.strip() for value in re.findall(rf"^{field}:(.*)", headers, re.MULTILINE | re.IGNORECASE)]

    def first(field: str) -> str:
        return next(iter(values(field)), "")

    return Metadata(
        name_in(first("Name")),
        first("Version"),
        tuple(values("Requires-Dist")),
        first("License-Expression") or first("License"),
    )
