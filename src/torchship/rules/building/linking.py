"""Rules about link steps."""

import re

from torchship.findings import Severity
from torchship.knowledge.upstream_builds import WINSOCK_CALL
from torchship.models.steps import Compile, Link, base_name
from torchship.readers.build_files import locate
from torchship.rules.building.facts import Facts, Results, subject
from torchship.rules.wording import error_if, grouped, listing

ERROR, WARNING, NOTE = Severity
_ANCHORS = {
    r"torch_cuda(_cpp)?\.lib": ("cuda|placeholder", "?warp_size@cuda@at@@YAHXZ"),
    r"torchvision\.lib": ("vision|register_ops", "?cuda_version@vision@@YA_JXZ"),
}


def _linking(facts: Facts, pattern: str) -> list[tuple[Link, str]]:
    return [(link, name) for link in facts.binaries for name in link.libraries if re.fullmatch(pattern, name)]


def notfound_library(facts: Facts) -> Results:
    pattern = re.compile(r"(?i:(.*[/\\])?(.+-)?)NOTFOUND(?i:\.lib|\.obj)?")
    pairs = [(link, name) for link in facts.binaries for name in link.inputs if pattern.fullmatch(name)]
    for name, group in grouped(pairs, lambda pair: pair[1]).items():
        links, value = [link for link, _ in group], re.sub(r"(?i)\.(lib|obj)$", "", name)
        variables = [key for key, held in facts.build.cache.items() if value in held.split(";")]
        yield facts.finding(
            "notfound-library",
            ERROR,
            links,
            f"{subject(links)} links {name}: a look-up failed in CMake, and the link will fail when all is compiled.",
            "Install that library or point CMake to it, in a fresh build folder. In PyTorch, -DBLAS=MKL makes a "
            "missing BLAS stop the configure.",
            *([f"the cache has {value} in {listing(variables)}"] if variables else ()),
        )


def wrong_architecture(facts: Facts) -> Results:
    users = facts.where(facts.torch_roots.__contains__)
    libtorch = facts.find_libtorch(facts.torch_roots[users[0].flags]) if users else None
    wanted = libtorch.machine if libtorch else "x64"
    steps: list[Compile | Link] = [*users, *(link for link, _ in _linking(facts, r"(torch_cpu|c10|torch)\.lib"))]
    for machine, group in grouped(steps, _machine).items():
        if machine and machine != wanted and (libtorch or machine == "x86"):
            message = f"{subject(group)} is built for {machine}, and LibTorch is {wanted}: the link fails with LNK1112."
            fix = f"Build for {wanted}, from the {wanted} developer prompt."
            # A new Visual Studio project has Win32 configurations that nobody builds.
            is_spare = all("|" in step.config for step in group) and any(_machine(step) == wanted for step in steps)
            yield facts.finding("wrong-architecture", error_if(not is_spare), group, message, fix)


def _machine(step: Compile | Link) -> str | None:
    if isinstance(step, Link):
        return next(
            (option[9:].replace("amd64", "x64") for option in step.options if option.startswith("/machine:")), None
        )
    match = re.search(r"(?i)host\w+[/\\](\w+)[/\\]cl", step.path)
    return match[1].lower() if match else None


def openmp(facts: Facts) -> Results:
    mixed, plain = [], []
    for link, _ in _linking(facts, r"libompd?\.lib"):
        flags = {step.flags.effective.get("openmp") for step in facts.build.objects_of(link) if step.compiler == "cl"}
        if flags & {"/openmp", "/openmp:experimental"} or "libiomp5md.lib" in link.libraries:
            mixed.append(link)
        if flags and "/openmp:llvm" not in flags:
            plain.append(link)
    fix = "Configure a fresh build folder with -DOpenMP_libomp_LIBRARY:FILEPATH=OFF."
    if mixed:
        message = (
            f"{subject(mixed)} links libomp.lib, while its compiled code starts threads with another OpenMP runtime. "
            "Each thread then believes that it is alone, and results are silently wrong."
        )
        yield facts.finding("mixed-openmp", ERROR, mixed, message, fix)
    elif plain:
        message = f"{subject(plain)} links libomp.lib. If it calls OpenMP it needs libomp140; `check` would tell."
        yield facts.finding("not-redistributable", WARNING, plain, message, fix)


def runtime_mix(facts: Facts) -> Results:
    def is_mixed(link: Link) -> bool:
        flags = {step.flags for step in facts.build.objects_of(link) if not step.source.lower().endswith(".c")}
        return len({each.is_debug_runtime for each in flags if "runtime" in each.effective}) > 1

    if links := list(filter(is_mixed, facts.binaries)):
        message = f"{subject(links)} links objects for the debug C++ runtime with others for the release one (LNK2038)."
        yield facts.finding("debug-release-mix", ERROR, links, message, "Give every file the same /MD or /MDd.")


def python_debug_lib(facts: Facts) -> Results:
    pairs = [
        (link, name) for link in facts.binaries for name in link.inputs if re.search(r"(?i)python3\d*t?_d\.lib$", name)
    ]
    if pairs := [(link, name) for link, name in pairs if not locate(facts.build.file.path.parent, name)]:
        links = [link for link, _ in pairs]
        message = f"{subject(links)} links {base_name(pairs[0][1])}, which only a debug build of Python has."
        fix = "Link the release library, and undefine _DEBUG around Python.h."
        yield facts.finding("python-debug-lib", ERROR, links, message, fix)


def missing_import_lib(facts: Facts) -> Results:
    links = [link for link, _ in _linking(facts, r"torch\.lib") if "torch_cpu.lib" not in link.libraries]
    if links:
        message = (
            f"{subject(links)} links torch.lib, which is a placeholder, without torch_cpu.lib, which has the code."
        )
        yield facts.finding("missing-import-lib", ERROR, links, message, "Link torch_cpu.lib and c10.lib too.")
    calls: dict[str, str | None] = {}
    for link in (link for link in facts.binaries if not {"ws2_32.lib", "wsock32.lib"} & set(link.libraries)):
        sources = {step.source for step in facts.build.objects_of(link) if step.target == link.target}
        calls |= {source: _winsock_call(facts, source) for source in sources - calls.keys()}
        callers = sorted(source for source in sources if calls[source])
        if callers and not any(calls[source] == "" for source in sources):
            message = (
                f"{base_name(callers[0])} calls {calls[callers[0]]}, and {link.target} does not link ws2_32.lib. "
                "Unless that code is left out on Windows, the link fails with LNK2019."
            )
            yield facts.finding("missing-import-lib", WARNING, [link], message, "Link ws2_32.lib.")


def _winsock_call(facts: Facts, source: str) -> str | None:
    """The function that a source calls, or "" where it asks for the library itself."""
    path = locate(facts.build.file.path.parent, source)
    text = path.read_bytes() if path else b""
    if b"insock" not in text and b"inSock" not in text and b"tcpip" not in text.lower():
        return None
    call = WINSOCK_CALL.search(text)
    return "" if re.search(rb'(?i)comment\s*\(\s*lib\s*,\s*"ws2_32', text) else call[1].decode() if call else None


def operators_not_linked(facts: Facts) -> Results:
    for pattern, (anchors, symbol) in _ANCHORS.items():
        pairs = [
            (link, name)
            for link, name in _linking(facts, pattern)
            if not link.keeps_operators
            and not any(re.match(rf"/(include|wholearchive):.*({anchors})", option) for option in link.options)
        ]
        if links := [link for link, _ in pairs]:
            message = (
                f"{subject(links)} links {pairs[0][1]} with nothing to hold it. Unless its code calls or loads that "
                "library, the linker drops it and nothing is registered; `check` on the result would tell."
            )
            yield facts.finding("operators-not-linked", WARNING, links, message, f"Link with /INCLUDE:{symbol}")


def dynamic_mkl(facts: Facts) -> Results:
    if pairs := _linking(facts, r"mkl_(\w+_dll|rt)\.lib"):
        links = list({link: None for link, _ in pairs})
        message = f"{subject(links)} links MKL as DLLs, so hundreds of megabytes of its kernels have to be shipped."
        fix = (
            "Link the static libraries, with no _dll.lib in CMake's sight, or let `torchship bundle` collect the DLLs."
        )
        yield facts.finding("dynamic-mkl", WARNING, links, message, fix, listing(name for _, name in pairs))


def incremental_link(facts: Facts) -> Results:
    def fault(link: Link) -> str | None:
        has_symbols = any(option.startswith("/debug") and option != "/debug:none" for option in link.options)
        references = link.last("/opt:ref", "/opt:noref")
        incremental = link.last("/incremental", "/incremental:yes", "/incremental:no")
        is_prevented = references == "/opt:ref" or any(
            option.startswith(("/opt:icf", "/ltcg")) for option in link.options
        )
        if incremental != "/incremental:no" and (incremental or has_symbols) and not is_prevented:
            return "is linked incrementally"
        return "keeps unreferenced code" * (references == "/opt:noref" or (has_symbols and not references))

    links = [link for link in facts.binaries if link.linker == "link" and fault(link) and facts.build.is_release(link)]
    for what, group in grouped(links, fault).items():
        message = f"The release build of {subject(group)} {what}, which makes it larger."
        yield facts.finding("incremental-link", WARNING, group, message, "Link with /INCREMENTAL:NO /OPT:REF /OPT:ICF.")


RULES = (
    notfound_library, wrong_architecture, openmp, runtime_mix, python_debug_lib, missing_import_lib,
    operators_not_linked, dynamic_mkl, incremental_link,
)  # fmt: skip
