"""`python benchmarks/run.py [AREA]...` times bench_AREA.py, or all of them, with an empty cache."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness import report

if __name__ == "__main__":
    found = sorted(path.stem for path in Path(__file__).parent.glob("bench_*.py"))
    for name in [f"bench_{area}" for area in sys.argv[1:]] or found:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["OAMLINK_CACHE"] = folder
            print(f"\n### {name.removeprefix('bench_')}\n")
            report(import_module(name).cases())
