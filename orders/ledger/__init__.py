"""Fills, and the positions and P&L that they add up to."""
