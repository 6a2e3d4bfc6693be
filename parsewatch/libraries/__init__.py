"""Reads other libraries' objects by their shapes and class names, and imports none of them."""
