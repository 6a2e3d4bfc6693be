"""Counts in words. Apart from the other formatting, so that `--help` need not import that."""


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
