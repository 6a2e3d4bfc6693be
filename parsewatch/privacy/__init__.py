"""Hashing of inputs, and masking of everything else."""

from parsewatch.privacy.hashing import freeze, hash_input

__all__ = ["freeze", "hash_input"]
