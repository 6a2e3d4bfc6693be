"""Naming the cause: from what was read and checked to findings."""
