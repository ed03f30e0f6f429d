"""Yawning Titan's game modes: their keys, and their translation into ours."""
