"""Atoms optimised for the link itself, on one surface or on several."""
