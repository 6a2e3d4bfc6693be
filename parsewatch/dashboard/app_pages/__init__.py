"""One module for each page. Its `show` takes a `View`."""
