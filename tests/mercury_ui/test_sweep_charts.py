from engine.measure.sweep.plan import Cell
from engine.measure.sweep.points import Figure, Point
from mercury_ui.views.charts.sweeps import trade_off


def point(steps, speed, perplexity):
    values = {"tokens_per_second": speed, "perplexity": perplexity, "repetition": 0}
    figures = {name: Figure(value, value, value) for name, value in values.items()}
    return Point(Cell("verified", 0, steps), 1, figures)


def test_crowded_points_share_one_label_and_each_names_its_steps_on_hover():
    points = [point(4, 300, 3), point(8, 250, 1.4), point(16, 101, 1.31), point(32, 100, 1.3)]
    (series,) = (trace for trace in trade_off(points, "perplexity").data if trace.text)
    assert series.text == ("4", "8", "", "32")
    assert series.hovertext[2] == "verified, creativity 0, 16 steps"
