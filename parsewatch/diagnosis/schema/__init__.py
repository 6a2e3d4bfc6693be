"""Checking a schema: its text, its compiled form, and the issues that a value has with it."""
