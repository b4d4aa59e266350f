import gc
import os
import sys
from argparse import ArgumentParser
from contextlib import suppress
from importlib.util import find_spec

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from sibyl.environment import origin_setting

MCP_HELP = "Let an assistant read and draft orders, over stdio. Set SIBYL_TOKEN and SIBYL_URL."


def main() -> None:
    # Before the settings, which would create a data folder on a machine that is only a client.
    if sys.argv[1:2] == ["mcp"]:
        ArgumentParser(prog="sibyl mcp", description=MCP_HELP).parse_args(sys.argv[2:])
        serve_assistant()
        return
    # By default Python would spend a tenth of the start looking for garbage among new modules.
    gc.set_threshold(20_000)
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


def serve_assistant() -> None:
    if not find_spec("mcp"):
        sys.exit("Install Sibyl with its extra, sibyl-oms[mcp], to use `sibyl mcp`.")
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
