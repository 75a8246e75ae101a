"""Assembles the long-running processes."""
