"""Finds what is wrong with a home, and mends it."""
