from riskguard.models.decisions import Book, DayTotal, Decision, Strike
from riskguard.models.freezes import Freeze, Level
from riskguard.models.limits import Assignment, Limit, Profile, Rate

__all__ = [
    "Assignment",
    "Book",
    "DayTotal",
    "Decision",
    "Freeze",
    "Level",
    "Limit",
    "Profile",
    "Rate",
    "Strike",
]
