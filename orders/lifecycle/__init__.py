"""Shared order helpers: queries, status transitions, client ids and logging."""
