from datetime import timedelta

# Servers' clocks may differ by this much. A stored time that is further ahead was written while the
# clock was wrong, and is not trusted.
MAX_SKEW = timedelta(minutes=1)
# No trading day is this long, even where the clocks go back.
LONGEST_DAY = timedelta(hours=27)
