"""How a call to a venue fails, by what the failure proves."""

from datetime import datetime, timedelta

from django.utils import timezone

from sibyl.core.errors import Problem


class VenueError(Problem):
    """A call failed, and it is unknown whether the venue acted on it."""

    status = 502


class RateLimited(VenueError):
    """The venue rate-limited the request, and may have said how long to wait."""

    retry_after: timedelta | None = None


class VenueRejected(VenueError):
    """The venue's own reply proves that it refused the request."""


class RateLimitRejected(RateLimited, VenueRejected):
    """The venue's own reply proves that it refused an order or a cancel for its rate limit."""


class NotSent(VenueError):
    """The request never left this process."""

    @classmethod
    def unless_before(cls, deadline: datetime) -> None:
        """Raise if the deadline has passed, so that a stalled process cannot trade late."""
        if timezone.now() > deadline:
            raise cls("too_late", "It was not sent, as it could not leave within 10 s.")
