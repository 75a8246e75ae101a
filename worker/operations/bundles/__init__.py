"""Conversations in a ZIP file: `export` and `import`. docs/backup.md describes the format."""
