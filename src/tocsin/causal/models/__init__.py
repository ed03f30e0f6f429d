"""Causal graphs, structural models over them, and their data."""
