from riskguard.models.decisions import AmendmentCharge, Book, DayTotal, Decision, Strike
from riskguard.models.freezes import Freeze, Level
from riskguard.models.limits import Assignment, Limit, Profile, Rate
from riskguard.models.markets import MarketList

__all__ = [
    "AmendmentCharge",
    "Assignment",
    "Book",
    "DayTotal",
    "Decision",
    "Freeze",
    "Level",
    "Limit",
    "MarketList",
    "Profile",
    "Rate",
    "Strike",
]
