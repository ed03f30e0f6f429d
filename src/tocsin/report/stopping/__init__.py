"""The report of a stopping model."""
