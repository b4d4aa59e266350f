"""Measurements of Sibyl, each beside a baseline from the same run."""
