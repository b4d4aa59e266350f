from typing import Any

from django.core.management import BaseCommand

from sibyl.cli import MCP_HELP, serve_assistant


class Command(BaseCommand):
    """Lists `mcp` in `sibyl help`. `sibyl mcp` itself starts without Django's settings."""

    help = MCP_HELP
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        serve_assistant()
