"""The rules that build files can show."""

from torchship.findings import Finding, Unchecked
from torchship.rules.building import compiling, linking
from torchship.rules.building.facts import Facts


def judge(facts: Facts) -> list[Finding | Unchecked]:
    build = facts.build
    results = [result for rule in (*linking.RULES, *compiling.RULES) for result in rule(facts)]
    results += [Unchecked(f"{name}, which {facts.name} refers to", "it is not here") for name in build.unread]
    if not build.file.is_whole:
        results.append(Unchecked("what the project adds to these flags", "a cache holds no commands; audit its folder"))
    elif not build.links:
        results.append(Unchecked("the link steps", f"{facts.name} has none; audit the build folder"))
    elif not build.compiles:
        results.append(Unchecked("the compile steps", f"{facts.name} has none"))
    return results
