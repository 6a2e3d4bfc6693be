"""Spans from OTLP and from tracers' exports, on their way to the source that reads them."""
