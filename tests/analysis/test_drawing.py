import re
from xml.etree import ElementTree

import numpy as np
import pytest

from listen_async.analysis.drawing import layout, scales
from listen_async.analysis.drawing.chart import Chart, Panel, Style, Trace
from listen_async.analysis.drawing.figure import Figure

RED = Style("#ff0000")


def paths(trace, **options):
    chart = Chart("c", "x", "y", [Panel("t", "", [trace])], legend={}, **options)
    shapes = layout.panel(chart, chart.panels[0])
    return [s for s in shapes if isinstance(s, layout.Path) and s.colour == RED.colour]


def test_values_land_where_the_axes_say():
    band, line = paths(Trace("a", RED, [0, 10], [0.25, 1], 0.25), limits=(0, 1))
    assert line.points == ["53.8 143.5", "250.2 46.0"]
    assert band.points[:2] == ["53.8 176.0", "250.2 78.5"] and not band.width


def test_a_line_of_one_point_is_drawn_as_a_marker():
    (marker,) = paths(Trace("a", RED, [1, 2], [np.nan, 1]))
    assert not marker.width and len(marker.points) > 2


@pytest.mark.parametrize("values", [[0, 0], [0, 1e-7, 3], [5, 5], [0.02, 900], [1e-3, 1e-3 + 1e-8]])
def test_scales_hold_their_values_and_ticks(values):
    for scale in (scales.fitted(np.array(values)), scales.logarithmic(np.array(values))):
        places = scale.place(np.array([*values, *scale.ticks], float))
        assert 1 <= len(set(scale.ticks.values())) == len(scale.ticks) <= 6
        assert ((places >= 0) & (places <= 1)).all()


def test_files_are_whole_repeatable_and_paged(tmp_path):
    titles = ["plain", "Москва", "東京の", "서울", "😀 <&>"] * 13
    chart = Chart("c", "x", "y", [Panel(t, "", [Trace("a", RED, [1, 2], [1, 2])]) for t in titles])
    Figure(chart).save(tmp_path)
    first = (tmp_path / "c.pdf").read_bytes()
    Figure(chart).save(tmp_path)
    assert first == (tmp_path / "c.pdf").read_bytes()
    assert len(re.findall(rb"/Type /Page\b", first)) == 2
    assert b"/FontFile2" in first and b"Helvetica" not in first
    assert set(titles) < set(ElementTree.parse(tmp_path / "c.svg").getroot().itertext())
