"""Calls into the warehouse from a file, and out of it into one."""
