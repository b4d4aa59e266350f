"""Plans: reviewing and admitting them, and the runner that places their children."""
