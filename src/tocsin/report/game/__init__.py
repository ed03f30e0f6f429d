"""The report of a stopping game."""
