"""How much of each limit has been used, and how much is left."""
