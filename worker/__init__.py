"""Looks after the stored conversations of DeepSeek Harness from outside the dsh process."""
