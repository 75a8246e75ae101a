"""`state.db`: its migrations and all of its SQL."""
