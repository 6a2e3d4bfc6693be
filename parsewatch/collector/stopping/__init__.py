"""Gives the collector the last word, however the process ends."""
