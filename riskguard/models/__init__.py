from riskguard.models.decisions import DayTotal, Decision
from riskguard.models.freezes import Freeze, Level
from riskguard.models.limits import Assignment, Limit, Profile, Rate

__all__ = ["Assignment", "DayTotal", "Decision", "Freeze", "Level", "Limit", "Profile", "Rate"]
