"""Failures that users have reported, on the real files. For those that run, Wine and we have to agree."""

import os
from pathlib import Path

import pytest
from support import NMS, assemble, cli, found, libraries, refusal, the, torchscript, under_wine, wheel, write

import torchship
from torchship import Ignore, Report, check

pytestmark = pytest.mark.network

RIGHT = ["type CPUFloatType", "sum 4000000", "matmul 262144", "exp 2.7183"]


def torch_lib(version):
    return torchship.get_libtorch(version).path / "lib"


def visual_studios(pattern):
    return sorted(Path(os.environ["TORCHSHIP_MSVC"]).rglob(f"x64/{pattern}"))


def computes(wine, folder):
    return under_wine(wine, folder / "numeric.exe").stdout.splitlines()


@pytest.fixture
def healthy(built):
    return built("numeric", "2.9.1").output


@pytest.mark.msvc
def test_the_healthy_twin(healthy, wine):
    assert (check([healthy]), computes(wine, healthy)) == (Report(), RIGHT)


@pytest.mark.msvc
def test_torch_2_4_0_does_not_load_and_sums_wrongly_once_it_does(built, wine, healthy, tmp_path):
    refused = built("numeric", "2.4.0", ships=False)
    assert found(refused.report, "error") == ["mixed-openmp", "not-redistributable"]
    assert not refused.output.exists()
    program = refused.output.with_name("build") / "numeric.exe"
    runtime = [*healthy.glob("*140*.dll"), libraries("msvc-runtime==14.34.31931") / "vcomp140.dll"]
    assemble(tmp_path, program, torch_lib("2.4.0"), *runtime)
    assert found(check([tmp_path]), "error") == ["mixed-openmp", "not-redistributable"]
    assert computes(wine, tmp_path) == []

    assemble(tmp_path, *visual_studios("libomp140.x86_64.dll"))
    assert found(check([tmp_path]), "error") == ["mixed-openmp", "not-redistributable"]
    assert "sum 8000000" in computes(wine, tmp_path)

    assemble(tmp_path, torch_lib("2.4.1"))
    (tmp_path / "libomp140.x86_64.dll").unlink()
    assert (found(check([tmp_path]), "error"), computes(wine, tmp_path)) == ([], RIGHT)


@pytest.mark.msvc
def test_mkls_kernels(built, wine, tmp_path):
    whole = built("numeric", "2.3.0").output
    kernels = [path.name for path in whole.glob("mkl_*") if "core" not in path.name and "thread" not in path.name]
    assemble(tmp_path, whole, without=kernels)
    for lines_printed, next_kernel in ((2, "mkl_def.1.dll"), (3, "mkl_vml_def.1.dll")):
        finding = the(check([tmp_path]), "missing-runtime-dll")
        assert (finding.severity, next_kernel in finding.message) == ("error", True)
        assert [line for line in computes(wine, tmp_path) if line in RIGHT] == RIGHT[:lines_printed]
        assemble(tmp_path, whole / next_kernel)
    assert "slower" in the(check([tmp_path]), "missing-runtime-dll").message
    assert (check([tmp_path]).ok, computes(wine, tmp_path)) == (True, RIGHT)


@pytest.mark.msvc
def test_an_old_msvcp140(healthy, wine, tmp_path):
    assemble(tmp_path, healthy, libraries("msvc-runtime==14.34.31931") / "msvcp140.dll")
    assert found(check([tmp_path])) == found(check([tmp_path]), "error") == ["old-vc-runtime"]
    assert computes(wine, tmp_path) != RIGHT


def test_an_old_msvcp140_suits_an_older_torch_and_may_shadow_for_a_newer(forge):
    old = wheel("msvc-runtime==14.34.31931")
    assert check([wheel("torch==2.3.0"), old]).findings == ()
    assert the(check([wheel("torch==2.9.1"), old]), "old-vc-runtime").severity == "error"
    forge.link("site-packages/Qt/core.pyd", {"python311.dll": ["f"], "msvcp140.dll": ["_Mtx_unlock"]}, ["f"])
    assemble(forge.folder / "site-packages/Qt", libraries("msvc-runtime==14.34.31931") / "msvcp140.dll")
    finding = the(check([forge.folder, wheel("torch==2.9.1")]), "old-vc-runtime")
    assert (finding.severity, finding.file) == ("warning", "Qt/msvcp140.dll")


@pytest.mark.msvc
def test_a_debug_program_on_a_release_libtorch(built, wine, healthy, tmp_path):
    refused = built("numeric", "2.9.1", ships=False, define={"DEBUG_RUNTIME": "ON"})
    rules = ["debug-release-mix", "not-redistributable"]
    assert found(refused.report, "error") == rules
    forced = built("numeric", "2.9.1", define={"DEBUG_RUNTIME": "ON"}, ignore=tuple(Ignore(r, "test") for r in rules))
    assemble(tmp_path, healthy, forced.output / "numeric.exe")
    assert found(check([tmp_path]), "error") == rules
    assemble(tmp_path, *visual_studios("*140*d.dll"), *visual_studios("ucrt/ucrtbased.dll"))
    assert "debug-release-mix" in found(check([tmp_path]), "error")
    result = under_wine(wine, tmp_path / "numeric.exe")
    assert "LdrInitializeThunk" not in result.stderr  # it loads
    assert (result.returncode != 0, "Unhandled" in result.stderr) == (True, True)


@pytest.mark.msvc
def test_torchvision_that_the_linker_drops(built, wine, tmp_path):
    bundle = built("scripted", "2.9.1")
    vision, anchored = libraries("torchvision==0.24.1") / "_C.pyd", bundle.output.with_name("build") / "anchored.exe"
    kept = assemble(tmp_path / "kept", bundle.output, vision, anchored, without=["unanchored.exe"])
    dropped = assemble(tmp_path / "dropped", bundle.output, vision)
    model = tmp_path / "nms.pt"
    assert under_wine(wine, kept / "anchored.exe", "save", model, NMS).returncode == 0

    assert check([kept], models=[model]) == Report()
    assert under_wine(wine, kept / "anchored.exe", "run", model).returncode == 0

    assert (
        found(check([dropped]), "warning")
        == found(check([dropped], models=[model]), "error")
        == ["operators-not-linked"]
    )
    assert "/INCLUDE:?cuda_version@vision@@YA_JXZ" in the(check([dropped]), "operators-not-linked").fix
    assert "torchvision::nms" in under_wine(wine, dropped / "unanchored.exe", "run", model).stderr

    assert "nothing among these files" in the(check([bundle.output], models=[model]), "missing-operator").message


@pytest.mark.msvc
def test_a_model_newer_than_its_torch(built, wine, tmp_path):
    model, old = tmp_path / "attention.pt", built("app", "1.13.1").output
    program = built("scripted", "2.9.1").output / "unanchored.exe"
    under_wine(wine, program, "save", model, "torch.scaled_dot_product_attention(x, x, x) * len([x])")
    assert "newer than" in the(check([old], models=[model]), "missing-operator").message
    assert "scaled_dot_product_attention" in under_wine(wine, old / "app.exe", model, 1, 2).stderr
    new = built("app", "2.9.1").output
    assert check([new], models=[model]) == Report()
    assert under_wine(wine, new / "app.exe", model, 1, 2).stdout.strip() == "output: 1 1"


def test_a_models_format_and_its_strings(tmp_path):
    code = ['print("torch.fake(\\" ops.no.such(")', "__torch__.torch.nn.functional.mine(torch.relu(x))"]
    assert check([torch_lib("2.9.1")], models=[torchscript(tmp_path / "m.pt", *code, version=10)]).ok
    report = check([torch_lib("2.9.1")], models=[torchscript(tmp_path / "m.pt", *code, version=99)])
    assert "format 99" in the(report, "missing-operator").message
    assert "not a zip" in refusal(cli("check", torch_lib("2.9.1"), "--model", write(tmp_path / "old.pt", b"\x80\x02")))


@pytest.mark.parametrize("vision", ["0.24.1", "0.29.2"])
def test_a_packages_operators_count_in_python(tmp_path, vision):
    torch = wheel("torch==2.9.1")
    model = torchscript(tmp_path / "m.pt", "ops.torchvision.nms(a, b, 0.5)", "ops.torchvision.invented(a)")
    message = the(check([torch, wheel(f"torchvision=={vision}")], models=[model]), "missing-operator").message
    assert "invented" in message
    assert "nms" not in message


def test_torchvision_for_another_torch():
    finding = the(check(["torch==2.9.1", "torchvision==0.18.0"]), "missing-symbol")
    assert (finding.severity, finding.file) == ("error", "torchvision/_C.pyd")
    assert "built for torch==2.3.0" in finding.message
    assert "  nearest: c10::ScalarType caffe2::TypeMeta::toScalarType(void) const" in finding.evidence
    assert found(check(["torchvision==0.24.1"])) == ["needs-vc-runtime"]


def test_faiss_beside_torch():
    assert "libomp140" in the(check(["torch==2.9.1", "faiss-cpu==1.10.0"]), "duplicate-openmp").file
    assert found(check(["torch==2.9.1", "faiss-cpu==1.12.0"])) == ["needs-vc-runtime"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("requirement", "library", "symbol", "part"),
    [
        ("mkl==2021.4.0", "mkl_rt.1.dll", "sgemm", "mkl_vml_def.1.dll"),
        ("mkl==2026.2.2", "mkl_rt.3.dll", "sgemm", "mkl_def.3.dll"),
        ("nvidia-cudnn-cu12==8.9.7.29", "cudnn64_8.dll", "cudnnCreate", "cudnn_cnn_infer64_8.dll"),
        ("nvidia-cudnn-cu12==9.1.0.70", "cudnn64_9.dll", "cudnnCreate", "cudnn_heuristic64_9.dll"),
        ("nvidia-cuda-nvrtc-cu12==12.9.86", "nvrtc64_120_0.dll", "nvrtcVersion", "nvrtc-builtins64_129.dll"),
    ],
)
def test_run_time_loads(forge, requirement, library, symbol, part):
    app = forge.link("app.exe", {library: [symbol]})
    assemble(forge.folder, libraries(requirement))
    assert "missing-runtime-dll" not in found(check([app]))
    (forge.folder / part).unlink()
    assert part in the(check([app]), "missing-runtime-dll").message


@pytest.mark.long
def test_cudnn_looks_for_its_parts_beside_the_host(forge):
    plugin = forge.link("plugin/plugin.dll", {"cudnn64_9.dll": ["cudnnCreate"]}, ["run"])
    assemble(plugin.parent, libraries("nvidia-cudnn-cu12==9.1.0.70"))
    report = check([plugin], host=forge.link("host/host.exe"), altered_search_path=True)
    assert found(report, "error") == ["missing-runtime-dll"]


@pytest.mark.long
def test_mkls_parts_of_two_releases(forge):
    app = forge.link("app.exe", {"mkl_rt.1.dll": ["sgemm"]})
    assemble(forge.folder, libraries("mkl==2021.4.0"), without=["mkl_def.1.dll"])
    (forge.folder / "mkl_def.1.dll").symlink_to(libraries("mkl==2026.2.2") / "mkl_def.3.dll")
    assert "one release" in the(check([app]), "missing-runtime-dll").fix
