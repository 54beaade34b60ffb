"""Every format renders the same findings."""

FORMATS = ("text", "json", "sarif", "github")
