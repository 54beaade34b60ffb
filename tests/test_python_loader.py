"""Extension modules in environments, wheels and frozen programs."""

import pytest
from support import found, the, write, zipped

from torchship import Report, check

PYTHON = {"python311.dll": ["Py_Initialize"]}


@pytest.fixture
def site(forge):
    """Links a binary into the site-packages of an environment."""

    def link(name, imports=None, exports=("f",), **options):
        write(forge.folder / "Lib/site-packages" / name.split("/")[0] / "__init__.py", link.code)
        imports = {**(PYTHON if name.endswith(".pyd") else {}), **(imports or {})}
        return forge.link(f"Lib/site-packages/{name}", imports, exports, **options)

    link.code = ""
    link.path = forge.folder / "Lib/site-packages"
    link.report = lambda: check([forge.folder])
    return link


def test_an_extensions_own_folder_is_searched_and_another_packages_is_not(site):
    site("pkg/ext.pyd", {"a.dll": ["f"], "vcruntime140.dll": ["memcpy"]})
    site("other/a.dll")
    assert the(site.report(), "missing-dll").file == "pkg/ext.pyd"
    site("pkg/a.dll")
    assert site.report() == Report()


def test_python_brings_no_msvcp140(site):
    site("pkg/ext.pyd", {"msvcp140.dll": ["f"]})
    assert found(site.report(), "warning") == ["needs-vc-runtime"]


def test_delvewheels_folder(site, forge):
    site.code = "os.add_dll_directory(os.path.join(here, os.pardir, 'the_dist.libs'))"
    site("pkg/sub/ext.pyd", {"a-1234.dll": ["f"]})
    forge.link("Lib/site-packages/the_dist.libs/a-1234.dll", {}, ["f"])
    assert site.report() == Report()


def test_a_folder_that_the_packages_code_may_add_is_unchecked(site):
    site("pkg/bin/a.dll")
    site("pkg/ext.pyd", {"a.dll": ["f"]})
    assert found(site.report(), "error") == ["missing-dll"]
    write(site.path / "pkg/__init__.py", "os.add_dll_directory(find_qt())")
    report = site.report()
    assert (report.findings, len(report.unchecked)) == ((), 1)


def test_import_torch_adds_its_folders(site, forge):
    site("torch/lib/c10.dll", {"math.dll": ["f"]})
    site("torch/lib/torch_cpu.dll", {"c10.dll": ["f"]})
    forge.link("Library/bin/math.dll", {}, ["f"])
    extension = site("vision/_C.pyd", {"c10.dll": ["f"]})
    assert site.report() == check([extension]) == check([site.path]) == check([site.path / "torch/lib"]) == Report()


def test_a_name_held_by_two_packages_is_tried_in_each_order(site):
    site("new/ext.pyd", {"z.dll": ["f", 901]})
    site("new/z.dll", exports=["f", 901])
    site("old/ext.pyd", {"z.dll": ["f"]})
    site("old/z.dll")
    finding = the(site.report(), "shadowed-dll")
    assert (finding.severity, finding.file) == ("warning", "old/z.dll")
    assert "z.dll lacks ordinal 901" in finding.evidence
    site("old/z.dll", exports=["f", "more", 901])
    assert site.report() == Report()


def test_after_import_torch_its_copy_is_the_one(site):
    site("torch/lib/c10.dll")
    site("torch/lib/z.dll")
    site("pkg/ext.pyd", {"c10.dll": ["f"], "z.dll": ["newer"]})
    site("pkg/z.dll", exports=["f", "newer"])
    finding = the(site.report(), "shadowed-dll")
    assert (finding.severity, finding.file) == ("error", "torch/lib/z.dll")


def test_a_cuda_extension_on_a_cpu_torch(site):
    site("torch/lib/c10.dll")
    site("flash/ext.pyd", {"c10.dll": ["f"], "c10_cuda.dll": ["f"], "cudart64_12.dll": ["f"]})
    assert "CPU-only" in the(site.report(), "missing-dll").message
    site("torch/lib/c10_cuda.dll")
    site("torch/lib/cudart64_12.dll")
    assert site.report() == Report()


def test_a_cpu_torchvision_on_a_cuda_torch(site):
    register = {"torch_cpu.dll": ["aoti_torch_library_init_def"]}
    site("torch/lib/torch_cpu.dll", exports=register["torch_cpu.dll"])
    site("torch/lib/torch_cuda.dll")
    site("torchvision/_C.pyd", register)
    assert found(site.report(), "warning") == ["missing-operator"]
    site("torchvision/_C.pyd", {**register, "torch_cuda.dll": ["f"]})
    assert site.report() == Report()


def test_a_packages_optional_parts_are_one_note(site):
    site("qt/plugins/postgres.dll", {"libpq.dll": ["f"]})
    site("qt/plugins/oracle.dll", {"oci.dll": ["f"]})
    site("qt/tbbpool.pyd", {"tbb12.dll": ["f"]})
    assert found(site.report()) == found(site.report(), "note") == ["missing-dll"]


def test_back_ends_that_are_alternatives(site):
    site("codec/core7.pyd", {"avcodec-61.dll": ["f"]})
    site("codec/core8.pyd", {"avcodec-62.dll": ["f"]})
    assert (found(site.report(), "warning"), site.report().ok) == (["missing-dll"], True)
    site("codec/avcodec-62.dll")
    assert site.report() == Report()


def test_an_extension_for_another_python_or_architecture(site, forge):
    forge.link("python.exe", {"python312.dll": ["f"]})
    forge.link("python312.dll", {}, ["f"])
    site("pkg/ext.cp311-win_amd64.pyd")
    forge.link("Lib/site-packages/pkg/ext.cp312-win32.pyd", {"python312.dll": ["f"]}, ["f"], machine="x86")
    assert found(site.report(), "error") == ["missing-dll", "wrong-architecture"]
    forge.link("Lib/site-packages/pkg/ext.cp312-win_amd64.pyd", {"python312.dll": ["f"]}, ["f"])
    assert site.report() == Report()


def test_a_wheel_is_not_blamed_for_an_absent_dependency_and_an_environment_is(site, forge):
    metadata = "Name: vision\nVersion: 1\nRequires-Dist: torch (==2.9.1)\n"
    write(site.path / "vision-1.dist-info/METADATA", metadata)
    members = {"vision/_C.pyd": site("vision/_C.pyd", {"c10.dll": ["f"]}), "vision-1.dist-info/METADATA": metadata}
    assert 'pip install "torch==2.9.1"' in the(site.report(), "missing-dll").fix
    report = check([zipped(forge.folder / "vision-1-cp311-cp311-win_amd64.whl", members)])
    assert report.findings == ()
    assert "torch==2.9.1" in report.unchecked[0].why


@pytest.mark.parametrize("inside", ["_internal/", ""])
def test_a_frozen_program_has_to_bring_everything(forge, inside):
    forge.link("app.exe")
    write(forge.folder / f"{inside}base_library.zip")
    forge.link(f"{inside}python311.dll", {}, ["Py_Initialize"])
    forge.link(f"{inside}torch/lib/c10.dll", {"msvcp140.dll": ["f"]}, ["f"])
    forge.link(f"{inside}torch/_C.pyd", {**PYTHON, "c10.dll": ["f"]}, ["f"])
    assert found(check([forge.folder]), "error") == ["missing-dll"]
    forge.link(f"{inside}msvcp140.dll", {}, ["f"])
    assert check([forge.folder]) == Report()
