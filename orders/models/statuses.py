"""Order statuses, and the table of allowed transitions."""

from django.db import models


class Status(models.TextChoices):
    PREVIEW = "preview"
    LAPSED = "lapsed"
    BLOCKED = "blocked"
    AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
    AWAITING_CANCEL = "awaiting_cancel", "Awaiting cancel"
    WITHDRAWN = "withdrawn"
    SUBMITTING = "submitting"
    UNKNOWN = "unknown"
    SUBMITTED = "submitted"
    OPEN = "open"
    FILLED = "filled"
    CANCELED = "canceled"
    EXPIRED = "expired"
    REJECTED = "rejected"
    NOT_PLACED = "not_placed", "Not placed"
    CLOSED = "closed"


class CancelState(models.TextChoices):
    SUBMITTING = "submitting"
    REQUESTED = "requested"
    UNKNOWN = "unknown"
    CONFIRMED = "confirmed"
    FILLED = "filled"


# The venue says that it has ended.
FINAL = frozenset({Status.FILLED, Status.CANCELED, Status.EXPIRED, Status.REJECTED})
# It is, or may be, live at the venue.
WORKING = frozenset({Status.SUBMITTING, Status.UNKNOWN, Status.SUBMITTED, Status.OPEN})
# The venue has it, under an id that Sibyl knows.
CANCELABLE = frozenset({Status.SUBMITTED, Status.OPEN})
# It counts against the limits on what is open.
UNFINISHED = WORKING | {Status.AWAITING_CANCEL}
# It may be at the venue, under an id that Sibyl does not have.
UNLOCATED = frozenset({Status.SUBMITTING, Status.UNKNOWN, Status.NOT_PLACED})
# It never became an order at the venue, so any reserved budget is released.
VOID = frozenset({Status.REJECTED, Status.WITHDRAWN, Status.NOT_PLACED})
# Nothing more is expected of it.
ENDED = FINAL | VOID | {Status.CLOSED}
# Nobody confirmed it.
DRAFT = frozenset({Status.PREVIEW, Status.LAPSED})

# An order can have these statuses without ever having been admitted.
UNSENT = DRAFT | {Status.BLOCKED, Status.WITHDRAWN, Status.AWAITING_APPROVAL}
# It waits for a person, and lapses without one.
UNDER_REVIEW = frozenset({Status.PREVIEW, Status.AWAITING_APPROVAL})

_FROM_REVIEW = frozenset(
    {Status.LAPSED, Status.BLOCKED, Status.WITHDRAWN, Status.AWAITING_CANCEL, Status.SUBMITTING}
)
_FROM_THE_VENUE = FINAL | {Status.SUBMITTED, Status.OPEN}
MOVES: dict[str, frozenset[Status]] = {
    Status.PREVIEW: _FROM_REVIEW | {Status.AWAITING_APPROVAL},
    Status.AWAITING_APPROVAL: _FROM_REVIEW,
    # Unknown only in a backup, as the install that it came from may have gone on to send it.
    Status.AWAITING_CANCEL: frozenset({Status.SUBMITTING, Status.WITHDRAWN, Status.UNKNOWN}),
    Status.SUBMITTING: _FROM_THE_VENUE | {Status.UNKNOWN, Status.WITHDRAWN},
    # A stalled sender can still record the venue's response, or that nothing was sent.
    Status.UNKNOWN: _FROM_THE_VENUE | {Status.WITHDRAWN, Status.NOT_PLACED},
    Status.NOT_PLACED: _FROM_THE_VENUE,
    Status.SUBMITTED: FINAL | {Status.OPEN, Status.CLOSED},
    Status.OPEN: FINAL | {Status.CLOSED},
    # An officer closed it. A later report from the venue overrides that.
    Status.CLOSED: FINAL | {Status.OPEN},
    Status.CANCELED: frozenset({Status.FILLED}),
    Status.EXPIRED: frozenset({Status.FILLED}),
}


def may_move(status: str, to: str) -> bool:
    return to in MOVES.get(status, ())
