"""What lies outside the process: HTTP, the system's programs, and the user's own code."""
