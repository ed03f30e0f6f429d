"""Attacks on one row. Each finds its cheapest evasion, and bounds the cost of any."""
