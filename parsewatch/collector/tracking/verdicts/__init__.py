"""The ways to learn whether a response was accepted. A later verdict overrules an earlier one."""
