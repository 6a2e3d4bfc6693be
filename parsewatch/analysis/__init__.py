"""What the recorded calls mean: failure types, trends, retry economics, reports, prediction."""
