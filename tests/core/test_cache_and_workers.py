import os
import signal
import subprocess
import sys
from collections import deque
from concurrent.futures import Future
from dataclasses import make_dataclass
from pathlib import Path

import numba
import numpy as np
import pytest
import xarray as xr

from oamlink.core import cache, store, version, workers
from oamlink.core.cache.codec import rebuild
from oamlink.core.errors import InputError
from oamlink.core.kernels import kernel
from oamlink.core.workers import SERIAL, Workers

calls = []


@pytest.fixture(autouse=True)
def fresh(empty_cache):
    calls.clear()


@cache.cached
def echo(value, workers=SERIAL):
    calls.append(value)
    return value


@cache.cached
def draw(seed, stop_at=None):
    if seed == stop_at and not os.environ.get("MENDED"):
        raise InputError("stopped")
    calls.append(seed)
    return np.random.default_rng(seed).normal(size=3)


def double(value):
    return 2 * value


def die_once(value, marker):
    if value == 3 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return value, os.getpid()


def test_a_result_comes_back_whole_without_running_again():
    data = xr.Dataset({"h": ("port", [1j, 2], {"units": "1"})}, {"port": ["a", "b"]}, {"seed": 1})
    value = {"data": data, "rest": (np.float32(2), [1j, None, range(3)], np.inf)}
    echo(value)
    again = echo(value, workers=Workers(2))
    assert len(calls) == 1
    xr.testing.assert_identical(again["data"], data)
    assert again["rest"] == value["rest"]


def test_the_key_sees_values_types_shapes_and_file_contents(tmp_path):
    file = tmp_path / "table.csv"
    file.write_text("1")
    values = [1, 1.0, "1", (1,), np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), file]
    keys = {cache.fingerprint(value) for value in values}
    file.write_text("2")
    assert len(keys | {cache.fingerprint(file)}) == len(values) + 1


def test_the_key_follows_the_code_that_a_stage_imports(monkeypatch):
    before = version.code_version.__wrapped__("oamlink.core.workers")
    read = version._read
    monkeypatch.setattr(version, "_read", lambda m: ("x", []) if m.endswith("files") else read(m))
    assert version.code_version.__wrapped__("oamlink.core.workers") != before


def test_the_key_follows_relative_imports(tmp_path, monkeypatch):
    package = tmp_path / "lab"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "stage.py").write_text("from . import parts\n")
    monkeypatch.syspath_prepend(tmp_path)
    keys = set()
    for gain in (1, 2):
        (package / "parts.py").write_text(f"from .gain{gain} import GAIN\n")
        version._read.cache_clear()
        keys.add(version.code_version.__wrapped__("lab.stage"))
    assert len(keys) == 2


def test_nothing_is_kept_of_code_that_the_key_cannot_follow(empty_cache):
    for value in (make_dataclass("Lens", [])(), double, [lambda: 1]):
        assert echo(value) is echo(value) is value
    assert len(calls) == 6 and not empty_cache.exists()


def test_kernels_compile_where_numba_has_no_folder_of_its_own(empty_cache, monkeypatch):
    # As in a read-only install with no home: only a folder that is named to numba will do.
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    assert kernel()(double)(2) == 4
    assert list(empty_cache.glob("numba/*/*.nbi"))
    monkeypatch.setenv("OAMLINK_CACHE", __file__)
    assert kernel()(double)(3) == 6


def recording_pool(sent, size):
    """A pool that does each call at once, and notes its items."""

    def submit(compute, function, items):
        sent.append(items)
        (future := Future()).set_result(compute(function, items))
        return future

    return workers._Pool(submit, size)


def test_more_items_are_sent_when_workers_join():
    sizes, sent = iter([1, 3]), []
    jobs = deque(workers._Job(double, (number,)) for number in range(50))
    assert next(workers._drain(jobs, recording_pool(sent, lambda: next(sizes, 3)), 0)) == 0
    assert len(sent) == 3 * workers._ITEMS_AHEAD


@pytest.mark.parametrize(("seconds", "most"), [(0, 1), (5, 1), (0.125, 4), (1e-6, 25)])
def test_quick_items_share_a_call_and_stored_ones_are_not_sent(seconds, most):
    stored, sent = {3, 50, 51, 202}, []
    for number in stored:
        echo(number)
    jobs = deque(workers._Job(echo, (number,)) for number in range(203))
    assert list(workers._drain(jobs, recording_pool(sent, lambda: 2), seconds)) == [*range(203)]
    assert [number for items in sent for (number,) in items] == sorted({*range(203)} - stored)
    assert max(map(len, sent)) == most
    calls.clear()
    assert [echo(number) for number in range(203)] == [*range(203)] and not calls


def test_the_set_up_of_the_first_items_is_not_taken_for_the_cost_of_all():
    assert workers._item_seconds(None, [1.5, 0.9]) <= 0
    assert workers._item_seconds(None, [1.5, 0.9, 0.8, *[0.02] * 40]) == pytest.approx(0.02)
    assert workers._item_seconds(None, [1.0, 1.0, 1.0]) == pytest.approx(1.0)
    assert workers._item_seconds(None, [30.0]) == pytest.approx(28.0)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-40], lambda b: b.replace(b"\xf0?", b"\xf1?")]
)
def test_a_damaged_entry_is_rebuilt(empty_cache, damage):
    echo(np.ones(5))
    (path,) = empty_cache.rglob("*.npz")
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        np.testing.assert_array_equal(echo(np.ones(5)), 1)
    assert len(calls) == 2


def test_an_entry_cannot_name_foreign_code():
    for module, name in [("subprocess", "Popen"), ("oamlink.core.cache.codec", "Path")]:
        with pytest.raises(TypeError, match="not a record"):
            rebuild(["object", module, name, "", [], []], [])


def test_an_unwritable_cache_costs_no_result(empty_cache):
    empty_cache.write_text("a file where the folder should be")
    assert echo(7) == 7


def test_a_stored_file_of_another_kind_or_a_later_version_is_refused(tmp_path):
    store.save(tmp_path / "a.npz", "design", 2, {}, {})
    with pytest.raises(InputError, match="holds a design"):
        store.load(tmp_path / "a.npz", "library", 2)
    with pytest.raises(InputError, match="upgrade"):
        store.load(tmp_path / "a.npz", "design", 1)


def test_an_interrupted_map_resumes(monkeypatch):
    items = [(seed, 4) for seed in range(6)]
    with pytest.raises(InputError):
        list(SERIAL.map(draw, items))
    monkeypatch.setenv("MENDED", "1")
    assert len(list(SERIAL.map(draw, items))) == 6
    assert calls == [0, 1, 2, 3, 4, 5]


def test_processes_give_the_serial_results_and_survive_a_kill(tmp_path):
    spread = list(Workers(2).map(draw, [(seed,) for seed in range(40)], seconds=1))
    np.testing.assert_array_equal(spread, [draw.uncached(seed) for seed in range(40)])
    items = [(value, str(tmp_path / "killed")) for value in range(20)]
    values, pids = zip(*Workers(2).map(die_once, items, seconds=1), strict=True)
    assert values == tuple(range(20))
    assert (tmp_path / "killed").exists()
    assert os.getpid() not in pids


def test_the_version_of_a_stage_is_found_without_importing_what_it_might_use():
    code = (
        "import sys; from oamlink.core.version import code_version as of; "
        "print(of('oamlink.designer.optimize.job'), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert printed == [version.code_version("oamlink.designer.optimize.job"), "False"]


def test_a_kernel_follows_the_files_that_it_inlines(tmp_path):
    package = tmp_path / "lab"
    package.mkdir()
    head = "from oamlink.core.kernels import kernel\n"
    (package / "outer.py").write_text(
        f"{head}from lab.inner import gain\n@kernel()\ndef total(): return gain() + 1"
    )
    for gain in (1, 20):
        (package / "inner.py").write_text(f"{head}@kernel()\ndef gain(): return {gain}")
        command = [sys.executable, "-c", "from lab.outer import total; print(total())"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == gain + 1
