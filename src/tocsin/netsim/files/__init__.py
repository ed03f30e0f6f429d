"""Reading modes and networks from files."""
