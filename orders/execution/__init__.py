"""From the review of an order or a cancel to its one request to the venue."""
