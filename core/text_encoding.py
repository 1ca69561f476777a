"""The encoding of small files that people edit, and of names that are stored."""


def encoding_of(raw: bytes) -> str:
    """UTF-16 if it has that byte order mark, as Windows writes it; else UTF-8."""
    return "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"


def storable(text: str) -> str:
    """A file's name or an argument need not be valid UTF-8, and what is stored must be."""
    return text.encode(errors="backslashreplace").decode()
