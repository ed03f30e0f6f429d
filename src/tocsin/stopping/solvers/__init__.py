"""Each takes a stopping model and gives a policy."""
