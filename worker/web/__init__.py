"""The HTTP API and the panel. Parses, submits and renders; holds no rules."""
