import os
import subprocess
import sys
from functools import cache

import pytest
from hypothesis import settings

# Tests run side by side, where threads that spin while they wait would starve each other.
os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Tests share one cache, which starts empty and is not the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OAMLINK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OAMLINK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@cache
def has_meep():
    python = os.environ.get("OAMLINK_MEEP_PYTHON", sys.executable)
    return subprocess.run([python, "-c", "import meep"], capture_output=True).returncode == 0


def pytest_runtest_setup(item):
    if item.get_closest_marker("meep") and not has_meep():
        pytest.skip("Meep is not installed: see docs/meep.md")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every dependency, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report
