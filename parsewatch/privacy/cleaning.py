"""Makes a text fit to store. It is apart from masking, which is slow to import."""

import re

NAME_CHARACTERS = 200

_SURROGATE = re.compile("[\ud800-\udfff]")


def storable(text: str) -> str:
    """The text without lone surrogates, which no database or file can hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def clean_name(name: str) -> str:
    """Short enough to list, and free of what Postgres refuses."""
    return storable(name[:NAME_CHARACTERS].replace("\0", "\ufffd"))
