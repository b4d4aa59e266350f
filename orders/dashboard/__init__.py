"""What the desk page shows, from stored rows alone."""
