"""The manual's examples run, its links lead somewhere, and its generated pages are up to date.

A page runs from top to bottom in an empty folder. `python` blocks share one namespace, `sh` blocks
run in a shell, and a block named by its fence (```csv a.csv) or first line (# a.toml) is saved.
"""

import ast
import doctest
import importlib.util
import os
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import oamlink
from oamlink.cli.reference import reference
from oamlink.core.builtin import builtins

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.M | re.S)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def runs(page):
    return any(language in ("python", "sh") for language, _, _ in blocks(page))


@pytest.mark.manual
@pytest.mark.parametrize("page", list(filter(runs, PAGES)), ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, file, text in blocks(page):
        titled = re.match(r"# (\S+\.toml)\n", text)
        if file or titled:
            Path(file or titled[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            done = subprocess.run(["sh", "-ec", text], capture_output=True, text=True)
            assert done.returncode == 0, text + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_of_a_page_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    sections = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", text)
    assert [
        (f, at) for f, at in sections if at not in anchors(page.parent / (f or page.name))
    ] == []


def anchors(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\((\S+\.md)\)", (ROOT / "docs/index.md").read_text(encoding="utf-8"))
    assert sorted([*listed, "index.md"]) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_gallery_shows_every_scenario():
    script = runpy.run_path(ROOT / "docs/make_gallery.py")
    assert set(script["GALLERY"]) == set(builtins(ROOT / "scenarios"))
    written = (ROOT / "docs/gallery.md").read_text(encoding="utf-8")
    assert written == script["page"](), "run: python docs/make_gallery.py NAME"


def test_the_keys_in_the_picture_of_the_link_exist():
    picture = (ROOT / "docs/images/link.svg").read_text(encoding="utf-8")
    keys, table = [], ""
    for key in ", ".join(re.findall(r'class="key">(.*?)<', picture)).split(", "):
        table = table if key.startswith(".") else key
        keys.append(table + key if key.startswith(".") else key)
    assert len(keys) > 30
    assert [key for key in keys if f"`{key}`" not in reference()] == []


def private_imports(code):
    """What a piece of code imports from oamlink, other than the namespaces and their names."""
    imported = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [f"{node.module}.{alias.name}" for alias in node.names]
    namespaces = [oamlink, oamlink.channels, oamlink.designer, oamlink.transceiver, oamlink.plot]
    public = {f"{space.__name__}.{name}" for space in namespaces for name in space.__all__}
    return [name for name in imported if name.startswith("oamlink.") and name not in public]


def test_a_deep_import_is_noticed():
    code = "from oamlink.channels import couple, train\nimport oamlink.core.units, oamlink.plot"
    assert private_imports(code) == ["oamlink.channels.train", "oamlink.core.units"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_imports_only_from_the_public_namespaces(page):
    code = "\n".join(text for language, _, text in blocks(page) if language == "python")
    assert private_imports(code) == []


# Every import that the manual of version 0.1 showed. Users' programs have copied them.
SHOWN_IN_0_1 = {
    "channels.elements": "aperture shift",
    "channels.field": "Grid",
    "channels.modes": "laguerre_gauss",
    "channels.multiplexer": "Modes",
    "channels.overlap": "oam_spectrum overlap_matrix purity",
    "channels.poppy_bridge": "apply_optic from_poppy to_poppy",
    "channels.settings": "OpticalPath Optics Port Telescope",
    "channels.train": "couple",
    "designer.catalog": "open_cell",
    "designer.cell": "Cell",
    "designer.design": "design",
    "designer.export": "export",
    "designer.fitness": "Wish",
    "designer.import_settings": "ImportSettings",
    "designer.library_csv": "export_library import_library",
    "designer.optimize.assess": "assess",
    "designer.optimize.settings": "Tolerance",
    "designer.search": "find_atom",
    "designer.settings": "MetasurfaceSettings",
    "designer.solver": "solve",
    "transceiver.detect": "detect",
    "transceiver.measured": "read_matrix",
    "transceiver.points": "fit_sensitivity read_points",
    "transceiver.settings": "BerSettings Receiver Transceiver Waveform",
    "transceiver.waveform": "simulate",
}


@pytest.mark.parametrize("module", SHOWN_IN_0_1)
def test_an_import_of_the_first_manual_gives_the_public_name(module):
    home = importlib.import_module(f"oamlink.{module}")
    namespace = getattr(oamlink, module.partition(".")[0])
    for name in SHOWN_IN_0_1[module].split():
        assert getattr(home, name) is getattr(namespace, name)


def test_the_reference_of_keys_is_what_the_code_says():
    written = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert written == reference(), "run: oamlink keys > docs/reference.md"


SOURCES = {
    module.name: importlib.util.find_spec(module.name).origin
    for module in pkgutil.walk_packages(oamlink.__path__, "oamlink.")
}


@pytest.mark.parametrize(
    "name", [name for name, file in SOURCES.items() if b">>>" in Path(file).read_bytes()]
)
def test_the_examples_of_a_module_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = doctest.testmod(importlib.import_module(name))
    assert (found.failed, found.attempted > 0) == (0, True)
