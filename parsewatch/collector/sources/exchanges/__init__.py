"""What the sources that see whole requests share: judging each, and joining them into calls."""
