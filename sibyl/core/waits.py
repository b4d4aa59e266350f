from datetime import timedelta


def backoff(first: timedelta, times: int, longest: timedelta) -> timedelta:
    """Return the exponential back-off after `times` failures, capped at `longest`."""
    factor: int = 2 ** min(times, 20)
    return min(first * factor, longest)
