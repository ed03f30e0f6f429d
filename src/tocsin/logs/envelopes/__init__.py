"""What carries a record: lines, JSON, CSV, syslog and the wrappers of containers."""
