"""The worker's side of each stream: holding it open, and acting on what it says."""
