"""Reading and writing stopping models and games."""
