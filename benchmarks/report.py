"""What a benchmark reports, and how it is printed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    measure: str
    sibyl: str
    baseline: str
    ratio: str
    target: str
    is_met: bool
