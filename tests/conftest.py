import os
from pathlib import Path

import platformdirs
import pytest
from forge import Forge
from hypothesis import HealthCheck, settings

import torchship
from torchship.system.conda import conda_prefix
from torchship.system.wine import wine_session

pytest_plugins = ["tiers"]

# A store of the tests' own, kept between runs because it holds gigabytes of wheels.
os.environ["TORCHSHIP_CACHE"] = os.environ.get("TORCHSHIP_TEST_CACHE") or platformdirs.user_cache_dir("torchship-tests")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that all of pytest-xdist's workers see."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def llvm():
    prefix = conda_prefix(torchship.Context(), "llvm", ["lld", "llvm-tools"], "LLVM's linker")
    return prefix / ("Library/bin" if os.name == "nt" else "bin")


@pytest.fixture
def forge(llvm, tmp_path, tmp_path_factory):
    return Forge(llvm, tmp_path, tmp_path_factory.mktemp("objects"))


@pytest.fixture(scope="session")
def wine():
    with wine_session(torchship.Context()) as session:
        yield session


@pytest.fixture
def empty_store(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("store")
    monkeypatch.setenv("TORCHSHIP_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def built(shared):
    """Build a template, or a project of tests/projects, once for the whole run. Returns its bundle."""
    import shutil

    from filelock import FileLock

    def build(name, torch, toolchain="clang-cl", **options):
        variant = "-".join([torch, toolchain, *map(str, options.values())])
        project = shared / "built prøjects" / variant / name
        with FileLock(shared / f"{variant}-{name}.lock"):
            source = Path(__file__).with_name("projects") / name
            if not project.exists():
                shutil.copytree(source, project) if source.is_dir() else torchship.new(project, template=name)
            result = torchship.build(project, torch=torch, toolchain=toolchain, **options)
        assert result.written, result.report
        return result

    return build
