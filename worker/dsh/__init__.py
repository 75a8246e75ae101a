"""dsh's formats on disk: paths, frames, headers, events, registry and lease."""
