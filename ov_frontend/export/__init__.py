"""Self-contained model folders: writing them, and opening them again."""
