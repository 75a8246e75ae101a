"""Erases for good. docs/disk.md has what goes, what stays, and why."""
