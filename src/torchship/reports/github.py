"""Workflow commands that GitHub Actions shows as annotations."""

from torchship.findings import Report, Severity
from torchship.reports.escaping import printable

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}


def render(report: Report) -> str:
    lines = [
        _command(_COMMANDS[f.severity], [f.message, *f.evidence, f"Fix: {f.fix}"], file=f.file, title=f.rule)
        for f in report.findings
    ]
    lines += [_command("notice", [f"{item.what}: {item.why}."], title="unchecked") for item in report.unchecked]
    lines += [
        _command("notice", [f.message, f"Ignored: {reason}"], file=f.file, title=f"{f.rule} (ignored)")
        for f, reason in report.ignored
    ]
    return "\n".join(lines)


def _command(name: str, lines: list[str], **properties: str) -> str:
    settings = (f"{key}={_data(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items())
    return f"::{name} {','.join(settings)}::{'%0A'.join(map(_data, lines))}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")
