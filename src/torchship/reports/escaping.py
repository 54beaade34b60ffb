"""Names come from inspected files, so none may reach a terminal as a control sequence."""


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
