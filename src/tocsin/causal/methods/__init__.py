"""The methods that choose the next trial."""
