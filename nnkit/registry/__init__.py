"""Finding plugins, and making their parts."""
