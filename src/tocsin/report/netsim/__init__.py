"""Reports of the network simulator."""
