"""Running past orders through the checks, from a file or from stored decisions."""
