"""Checks that are Python objects, named in SIBYL_CHECKS or by the entry point `sibyl.checks`."""

import decimal
import inspect
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

from riskguard.engine.facts import Case
from riskguard.engine.findings import Finding, Result
from riskguard.plugins.base import (
    NO_OBJECTION,
    Broken,
    Health,
    Plugin,
    claim_name,
    plugin_refusal,
    sha256_of,
)


class InProcess(Plugin):
    is_subprocess = False

    def __init__(self, source: str, taken: set[str]) -> None:
        named = resolve_name(source)
        self._check = named() if isinstance(named, type) else named
        self.source, self.slot, self.strike = source, self._check.slot, self._check.strike
        if type(self.slot) is not int or type(self.strike) is not bool:
            raise ValueError("its slot must be a whole number, and its strike True or False.")
        self._sha256 = sha256_of(Path(inspect.getfile(self._check.evaluate)))
        self.name = claim_name(self._check.name, taken)
        self._fault: str | None = None

    def evaluate(self, case: Case) -> Finding:
        # The dictionary of rates is the only part of a case that a plugin could change.
        case = replace(case, rules=replace(case.rules, rates=dict(case.rules.rates)))
        try:
            # Ordinary rounding: under the gate's exact arithmetic, 1 / 3 would raise.
            with decimal.localcontext(decimal.Context(prec=100)):
                finding = self._tidied(self._check.evaluate(case))
        except Exception as error:
            self._fault = type(error).__name__
            raise
        self._fault = None
        return replace(finding, sha256=self._sha256)

    def health(self) -> Health:
        words = f"Its last run raised {self._fault}." if self._fault else "Loaded."
        return Health(self._fault is None, words, self._sha256)

    def _tidied(self, finding: object) -> Finding:
        if finding is None:
            return NO_OBJECTION
        if not isinstance(finding, Finding):
            raise TypeError("A check returns None or a Finding.")
        if Result(finding.result) is Result.REFUSED:
            return plugin_refusal(self.name, finding.reason, finding.message)
        return Finding(Result(finding.result), str(finding.message))


def load_in_process(named: Sequence[str], folder: Path, taken: set[str]) -> list[Plugin]:
    if named and str(folder) not in sys.path:
        sys.path.append(str(folder))
    installed = sorted(point.value for point in entry_points(group="sibyl.checks"))
    plugins: list[Plugin] = []
    for source in dict.fromkeys([*named, *installed]):
        try:
            plugins.append(InProcess(source, taken))
        except Exception as error:
            plugins.append(Broken(source, source, f"{type(error).__name__}: {error}", False))
    return plugins
