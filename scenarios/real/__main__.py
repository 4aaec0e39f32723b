"""Print the table of the cases that are named, or of all."""

import sys
from importlib import import_module

from oamlink.core.errors import suggest

CASES = ("sun", "rubin", "chen", "transponder", "tbird", "jungfraujoch", "fontaine")


def main(names: list[str]) -> None:
    for name in set(names) - set(CASES):
        sys.exit(f"there is no case '{name}': {suggest(name, CASES)}")
    print("| case | figure | measured | nothing fitted | after a fit |\n" + "| --- " * 5 + "|")
    for name in names or CASES:
        for row in import_module(f"oamlink.scenarios.real.{name}").rows():
            fitted = "" if row.fitted is None else f"{row.fitted:.4g}"
            cells = name, row.figure, row.measured, f"{row.predicted:.4g}", fitted
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
