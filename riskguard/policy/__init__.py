"""The profiles, limits and freezes that officers set."""
