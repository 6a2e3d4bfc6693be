"""Any tracer's spans in; calls out."""
