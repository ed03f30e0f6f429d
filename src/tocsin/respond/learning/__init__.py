"""From logs to a policy."""
