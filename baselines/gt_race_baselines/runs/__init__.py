"""A run's folder: its record, its checkpoint, and the session that writes them."""
