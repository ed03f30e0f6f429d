"""Reports of attacks on classifiers."""
