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
    execute_from_command_line()
