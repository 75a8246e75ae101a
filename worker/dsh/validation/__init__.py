"""Decides, without dsh, whether dsh 0.2.1 opens a log and can continue it. Start at `check.py`."""
