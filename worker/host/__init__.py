"""Reaches what a running dsh holds in memory: by files, or by the bridge."""
