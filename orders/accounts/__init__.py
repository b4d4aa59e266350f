"""Connecting, testing and restoring exchange accounts."""
