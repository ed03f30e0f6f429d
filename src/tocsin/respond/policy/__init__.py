"""What a policy holds, the built-in one, its tuning, and its earlier formats."""
