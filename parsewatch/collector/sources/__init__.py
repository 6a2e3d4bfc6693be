"""Each source turns one library's events into calls, and hands them to a `Recorder`."""
