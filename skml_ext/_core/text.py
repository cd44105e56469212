"""Keep users' names inert in terminal output."""


def printable(text: object) -> str:
    """Spell out control characters, so that a name cannot move the cursor or start a new line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
