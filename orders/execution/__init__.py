"""Reviewing orders and cancels, and sending each to the venue at most once."""
