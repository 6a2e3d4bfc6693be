"""The ways to learn whether a response was accepted. A later judgement overrules an earlier one."""
