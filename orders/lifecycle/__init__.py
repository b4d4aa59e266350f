"""What every use of an order shares: reading it, changing its status and logging it."""
