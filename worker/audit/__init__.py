"""The audit record, its files, its stream and its consumers."""
