"""Made-up logs, for the demo and the tests."""
