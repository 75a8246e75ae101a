"""Mirrors sessions into a project's git repository, and back."""
