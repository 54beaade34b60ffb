"""Will these files load and work on a clean Windows?"""

from collections.abc import Iterable
from pathlib import Path

from torchship.errors import TorchshipError
from torchship.findings import Report
from torchship.models.deployment import Deployment, open_inputs
from torchship.models.processes import load
from torchship.models.tree import Disk
from torchship.rules import binary
from torchship.rules.binary.facts import Facts
from torchship.system.context import Context
from torchship.workflows.settings import Settings


def check(paths: Iterable[str | Path], *, settings: Settings | None = None, context: Context | None = None) -> Report:
    settings = settings or Settings()
    deployment = Deployment(open_inputs([Path(path) for path in paths], Disk()))
    if not deployment.binaries:
        raise TorchshipError("there is no exe or DLL to check")
    loaded = load(deployment)
    return Report.of(binary.judge(Facts(loaded.deployment, loaded.processes, loaded.unused)), settings.ignore)
