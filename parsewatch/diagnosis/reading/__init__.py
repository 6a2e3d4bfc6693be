"""Reading text: where the payload is, what it holds, and how it departs from JSON."""
