"""From answers to labels, their confidence, and the analysts' skills."""
