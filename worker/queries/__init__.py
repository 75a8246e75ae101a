"""Selects, names and reads sessions, once for every surface."""
