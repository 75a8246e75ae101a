"""Job records, Redis, locks and the actors that run operations."""
