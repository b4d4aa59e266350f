"""The risk officer's screens. Django finds the registered models through these imports."""

from riskguard.admin import decisions, freezes, limits

__all__ = ["decisions", "freezes", "limits"]
