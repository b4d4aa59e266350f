import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    # Not setdefault: a shell may still hold another project's settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "sibyl.settings"
    try:
        import sibyl.settings  # noqa: F401
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Sibyl cannot start: {error}")
    try:
        execute_from_command_line()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Without this, the exit's flush fails too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
