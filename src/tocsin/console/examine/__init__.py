"""Examining a policy step by step, on a log or on a simulated episode."""
