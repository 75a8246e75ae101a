"""Turns file-system changes into queue messages."""
