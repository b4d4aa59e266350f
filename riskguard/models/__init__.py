from riskguard.models.decisions import AmendmentCharge, DayTotal, Decision, Strike, TraderUsage
from riskguard.models.freezes import Freeze, Level
from riskguard.models.limits import Assignment, Limit, Profile, Rate
from riskguard.models.markets import Depeg, MarketList

__all__ = [
    "AmendmentCharge",
    "Assignment",
    "DayTotal",
    "Decision",
    "Depeg",
    "Freeze",
    "Level",
    "Limit",
    "MarketList",
    "Profile",
    "Rate",
    "Strike",
    "TraderUsage",
]
