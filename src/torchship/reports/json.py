"""The report for programs. Fields may be added; those of a schema never change."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from torchship.findings import Report

SCHEMA = 1


def fields(report: Report) -> dict[str, object]:
    return {
        "findings": [asdict(finding) for finding in report.findings],
        "unchecked": [asdict(item) for item in report.unchecked],
        "ignored": [{**asdict(finding), "reason": reason} for finding, reason in report.ignored],
    }


def render(report: Report, extra: Mapping[str, object]) -> str:
    return json.dumps({"schema": SCHEMA, **fields(report), **extra}, indent=2)
