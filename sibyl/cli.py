import gc
import os
import sys
from argparse import ArgumentParser
from contextlib import suppress
from importlib.util import find_spec

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

from sibyl import __version__
from sibyl.environment import origin_setting

MCP_HELP = "Let an assistant read and draft orders, over stdio. Set SIBYL_TOKEN and SIBYL_URL."


def main() -> None:
    # Django would print its own version, even when --version follows a command.
    if sys.argv[1:2] == ["version"] or "--version" in sys.argv[1:]:
        sys.stdout.write(f"Sibyl {__version__}\n")
        return
    # Run before loading the settings, which would create a data folder on a client-only machine.
    if sys.argv[1:2] == ["mcp"]:
        ArgumentParser(prog="sibyl mcp", description=MCP_HELP).parse_args(sys.argv[2:])
        serve_assistant()
        return
    # With the default threshold, garbage collection takes a tenth of the start-up time.
    gc.set_threshold(20_000)
    # Not setdefault: a shell may still hold another project's settings.
    os.environ["DJANGO_SETTINGS_MODULE"] = "sibyl.settings"
    try:
        import sibyl.settings  # noqa: F401
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Sibyl cannot start: {error}")
    try:
        if sys.argv[1:] in ([], ["-h"], ["--help"]):
            sys.stdout.write(_own_commands())
        else:
            execute_from_command_line()
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout, or the flush at exit fails.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _own_commands() -> str:
    """List only Sibyl's commands, which Django's help would bury among forty others."""
    django.setup()
    names = sorted(name for name, app in get_commands().items() if app == "sibyl")
    firsts = {name: load_command_class("sibyl", name).help.partition(". ")[0] for name in names}
    lines = "".join(f"  {name:<12}{first.rstrip('.')}\n" for name, first in firsts.items())
    more = "`sibyl COMMAND --help` has its options, and `sibyl help` adds Django's commands."
    return f"usage: sibyl COMMAND\n       sibyl --version\n\n{lines}\n{more}\n"


def serve_assistant() -> None:
    if not find_spec("mcp"):
        sys.exit("`sibyl mcp` needs an extra. In the clone, run: pip install -e '.[mcp]'")
    if not (token := os.environ.get("SIBYL_TOKEN", "").strip()):
        sys.exit("Set SIBYL_TOKEN to an API token with the scopes read and preview.")
    try:
        url = origin_setting("SIBYL_URL") or "http://127.0.0.1:8000"
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except ValueError:
        sys.exit("SIBYL_URL must look like https://host or https://host:port.")
    if url.startswith("http:"):
        # A proxy would carry the token off this machine in the clear.
        os.environ["no_proxy"] = "*"

    from sibyl.assistant import assistant_server

    with suppress(KeyboardInterrupt):
        assistant_server(url, token).run("stdio")
