"""Settings, errors and the storage primitives that every other layer uses."""
