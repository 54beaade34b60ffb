"""The rules that binaries can show."""

from collections.abc import Iterator

from torchship.findings import Finding, Unchecked
from torchship.rules.binary import corrupt_binary, missing_dll, missing_symbol, wrong_architecture
from torchship.rules.binary.facts import Facts

_RULES = (corrupt_binary, wrong_architecture, missing_dll, missing_symbol)


def judge(facts: Facts) -> Iterator[Finding | Unchecked]:
    for rule in _RULES:
        yield from rule.judge(facts)
