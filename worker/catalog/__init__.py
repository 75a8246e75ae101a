"""Rebuildable indexes of a home."""
