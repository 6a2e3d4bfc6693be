"""Repairing: the value that a faulty output was meant to hold, where that takes no guess."""
