"""What all the functions of `oamlink.plot` promise alike."""

import math
import re
from itertools import combinations

import matplotlib
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

from oamlink import InputError, plot

FIGURES = {
    "released": "budget beams constellations phase_maps atoms phase_levels search",
    "optimized": "optimization apertures tolerance",
    "folded": "assembly",
    "stacked": "assembly",
    "swept": "ber sweep sweep_map crosstalk budget oam_spectrum quality rates",
    "fading": "arriving_beams arriving_spectrum ber outage fades",
    "sixteen": "arriving_beams arriving_spectrum crosstalk budget beams oam_spectrum",
    "named": "beams crosstalk constellations",
    "impaired": "candidates",
    "chosen": "choice",
    "recorded": "availability weather exposure",
    "fitted": "faults mending",
    "gratings": "grating_fit",
    "solved": "model_difference",
    "seen": "beams crosstalk oam_spectrum laguerre_spectrum",
    "guided": "impulse_response",
    "lab": "measured",
    "beside": "matrix_difference beam_difference",
    "in_time": "trace power_spectrum fade_statistics interleaver outage",
    "direct": "constellations rates",
    "detected": "eyes noise coded",
}
CASES = [(name, result) for result, names in FIGURES.items() for name in names.split()]


def drawn_texts(figure, monkeypatch):
    """Each text that is really drawn, with its box in pixels."""
    found, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_window_extent(renderer)

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    return found


def assert_clean(figure, texts):
    """No text leaves the page, or touches another."""
    page = figure.bbox.padded(1)
    for text, box in texts.items():
        assert page.contains(*box.min) and page.contains(*box.max), text
    boxes = [(text, box.padded(-0.5)) for text, box in texts.items()]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []


def test_no_figure_is_left_untested():
    assert {name for name, _ in CASES} == set(plot.__all__) - {"orders"}  # see test_grating.py


@pytest.mark.parametrize(("name", "result"), CASES)
def test_a_figure_is_legible_in_one_column(name, result, ax, request, monkeypatch):
    data, settings = request.getfixturevalue(result), dict(matplotlib.rcParams.copy())
    assert getattr(plot, name)(data, ax=ax) is ax
    assert dict(matplotlib.rcParams.copy()) == settings
    assert ax.has_data()
    texts = drawn_texts(ax.figure, monkeypatch)
    assert_clean(ax.figure, texts)
    for text in texts:
        assert text.get_fontsize() >= 6
        assert not re.search(r"[a-z][._][a-z]", text.get_text()), "a key, not words"


PAGES = math.ceil(len(dict(CASES)) / 9)


@pytest.mark.parametrize("page", range(PAGES))
def test_figures_follow_the_users_font_and_stay_clean_in_a_grid(page, request, monkeypatch):
    cases = list(dict(CASES).items())[page::PAGES]
    with matplotlib.rc_context({"font.size": 12, "font.family": "serif"}):
        figure = Figure(figsize=(10, 9), layout="constrained")
        panels = list(figure.subplots(3, 3).flat)
        for (name, result), ax in zip(cases, panels, strict=False):
            getattr(plot, name)(request.getfixturevalue(result), ax)
            assert ax.xaxis.label.get_fontsize() == ax.yaxis.label.get_fontsize() == 12
            assert not any(line.get_visible() for line in ax.get_xgridlines())
        texts = drawn_texts(figure, monkeypatch)
    assert {family for text in texts for family in text.get_fontfamily()} == {"serif"}
    assert_clean(figure, texts)
    boxes = [ax.get_tightbbox().padded(-1) for ax in panels]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_text_shrinks_only_while_it_lacks_room_and_keeps_a_size_that_the_user_gives(swept, ax):
    number = plot.crosstalk(swept, ax).texts[0]
    number.set_fontsize(40)
    ax.figure.draw_without_rendering()
    assert 6 < number.get_fontsize() < 30
    ax.figure.set_size_inches(12, 10)
    ax.figure.draw_without_rendering()
    assert number.get_fontsize() == 40


def test_powers_of_ten_are_formulas_in_a_font_without_superscripts(swept, ax):
    with matplotlib.rc_context({"font.family": "cmss10"}):
        assert "$" in plot.ber(swept.isel({"path.tilt": 0}), ax).yaxis.get_major_formatter()(1e-3)


@pytest.mark.parametrize(
    ("name", "result"), [case for case in CASES if case[1] not in ("sixteen", "named")]
)
def test_a_figure_takes_a_narrowed_result(name, result, request):
    data = request.getfixturevalue(result)
    if name in ("optimization", "apertures", "tolerance"):
        data = data.sel(variant=["optimized"])
    point = {} if name.startswith("sweep") else {"path.tilt": -1, "path.offset": 0}
    for chosen, drop in (({"variant": 0, "port": 1}, False), (point | {"variant": 0}, True)):
        narrowed = data.isel(chosen, drop=drop, missing_dims="ignore")
        assert getattr(plot, name)(narrowed, Figure().subplots()).has_data()


@pytest.mark.parametrize("name", sorted({name for name, _ in CASES}))
def test_a_result_without_the_data_is_refused_before_a_figure_is_opened(name):
    before = pyplot.get_fignums()
    with pytest.raises(InputError, match=r"this result has no '\w+' \(.+\) to draw: \w"):
        getattr(plot, name)(xr.Dataset())
    with pytest.raises(InputError, match=r"not a str: give what oamlink\.run"):
        getattr(plot, name)("results.nc")
    assert pyplot.get_fignums() == before


def test_without_axes_a_figure_is_one_column_wide(released):
    figure = plot.ber(released).figure
    pyplot.close(figure)
    assert figure.get_figwidth() == 3.4
