"""Writes a log that dsh accepts from one that it does not, in the same version. Start at `mend.py`."""
