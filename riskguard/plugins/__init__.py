"""Third-party checks. One that fails to load refuses every order; it is never skipped."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from django.conf import settings

from riskguard.engine.chain import CHECKS, Check
from riskguard.engine.facts import Case
from riskguard.engine.findings import Finding
from riskguard.plugins.base import Plugin
from riskguard.plugins.in_process import load_in_process
from riskguard.plugins.manifest import load_manifest


@cache
def loaded() -> Sequence[Plugin]:
    """Raises ImproperlyConfigured for a malformed manifest."""
    names = {check.name for check in CHECKS}
    in_process = load_in_process(settings.SIBYL_CHECKS, settings.SIBYL_PLUGINS, names)
    return [*in_process, *load_manifest(settings.SIBYL_PLUGINS, names)]


def ask_subprocesses(case: Case) -> dict[str, Finding]:
    return {plugin.name: plugin.evaluate(case) for plugin in loaded() if plugin.is_subprocess}


def chain(answers: Mapping[str, Finding] | None = None) -> Sequence[Check]:
    """Return every check in running order. Given `answers`, subprocesses are not asked again."""
    checks = list(CHECKS)
    for plugin in loaded():
        evaluate: Callable[[Case], Finding] = plugin.evaluate
        if plugin.is_subprocess and answers is not None:
            evaluate = partial(_answer, answers, plugin.name)
        checks.append(Check(plugin.slot, plugin.name, plugin.name, evaluate, plugin.strike))
    return sorted(checks, key=lambda check: check.slot)


def _answer(answers: Mapping[str, Finding], name: str, case: Case) -> Finding:
    return answers[name]
