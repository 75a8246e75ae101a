"""Finds what is wrong with a home, and mends what can be mended without loss."""
