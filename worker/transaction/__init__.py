"""Changes the store with one commit point: journal, staging, commit and recovery."""
