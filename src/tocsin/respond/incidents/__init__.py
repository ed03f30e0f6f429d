"""Alarms that belong together: their grouping, their evidence and their story."""
