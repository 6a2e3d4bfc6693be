"""Changes that cure failures, tried on stored outputs."""
