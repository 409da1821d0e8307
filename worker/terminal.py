"""Makes text from documents and servers safe to show on a terminal or in a log."""


def printable(text: str) -> str:
    """Text on one line, with whatever could steer a terminal spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
