"""Takes in conversations from elsewhere. Bundles, dsh's own ZIP and git mirrors all end here."""
