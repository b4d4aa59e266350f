from argparse import ArgumentParser
from importlib import import_module

from benchmarks.report import HEADER, as_markdown, hardware

NAMES = [
    "engine",
    "confirm",
    "scale",
    "storage",
    "one_step",
    "limits",
    "bots",
    "fills",
    "plans",
    "waiting",
    "tracking",
    "kill",
    "startup",
]


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description="Needs Linux and PostgreSQL.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the harness")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"There is no benchmark {min(unknown)}. Choose among {', '.join(NAMES)}.")

    print(hardware(), HEADER, sep="\n\n", flush=True)
    for name in options.names or NAMES:
        measure = import_module(f"benchmarks.{name}").measure
        # The engine's takes seconds at its full size.
        for row in measure() if name == "engine" else measure(options.quick):
            print(as_markdown(row), flush=True)


if __name__ == "__main__":
    main()
