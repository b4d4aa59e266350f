from datetime import timedelta


def backoff(first: timedelta, times: int, longest: timedelta) -> timedelta:
    """The wait after so many failures."""
    factor: int = 2 ** min(times, 20)
    return min(first * factor, longest)
