"""The command line. Parses, submits and renders; holds no rules."""
