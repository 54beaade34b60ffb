import subprocess

import pytest
from support import REPOSITORY

from torchship import Context
from torchship.system.conda import conda_prefix


@pytest.mark.network
def test_the_github_workflow_passes_actionlint():
    actionlint = conda_prefix(Context(), "actionlint", ["actionlint"], "actionlint") / "bin/actionlint"
    result = subprocess.run([actionlint, REPOSITORY / ".github/workflows/ci.yml"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
