"""Which alerts are due, and sending each of them once."""
