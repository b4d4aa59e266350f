"""Bringing in orders and fills that were placed outside Sibyl."""
