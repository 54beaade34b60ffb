"""The rules' manual pages. A rule exists when it has a page."""

from difflib import get_close_matches
from pathlib import Path

from torchship.errors import TorchshipError

_PAGES = Path(__file__).with_name("pages")


def rule_names() -> list[str]:
    return sorted(page.stem for page in _PAGES.glob("*.md"))


def page(rule: str) -> str:
    """Markdown: a title, a one-paragraph summary, then why, example and fix."""
    require_rule(rule)
    return (_PAGES / f"{rule}.md").read_text("utf-8")


def summary(rule: str) -> str:
    return " ".join(page(rule).split("\n\n")[1].split())


def require_rule(rule: str) -> None:
    names = rule_names()
    if rule not in names:
        near = get_close_matches(rule, names, n=1)
        raise TorchshipError(
            f"there is no rule named {rule}",
            f"Did you mean {near[0]}?" if near else f"The rules are {', '.join(names)}.",
        )
