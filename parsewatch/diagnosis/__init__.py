"""Text, schema and error in; findings and repairs out. Pure functions."""
