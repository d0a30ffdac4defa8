import math
import sys

import attrs
import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import fractal_engine as fe
import fractal_estimators as estimators
from fractal_control import MLP, Gaussian, Henon, Idle, Lorenz, Pendulum, Quadratic
from fractal_reports import Figures, OtherFigures, contrasts, envelope, table_of
from report_parts import FORMULA, MARKUP, Parabola, logistic, stored, svg_texts, texts

pytestmark = pytest.mark.filterwarnings("error")

FEW = estimators.HolderRegression(samples=8)
ON_ANY = [
    estimators.Forecast(),
    estimators.GraphDimension(points=257),
    estimators.GrowthCurve(),
    estimators.Holder(precision="double", budget=2000),
    FEW,
    estimators.Lyapunov(steps=200),
    estimators.LyapunovSpectrum(steps=200),
    estimators.LyapunovSweep((3.5, 2.0, 5.0)),
    estimators.Objective(),
    estimators.PathwiseGradient(),
    estimators.PerformanceDifference(to=[3.8]),
    estimators.Slice(points=11),
    estimators.Spread(FEW, draws=3),
    estimators.Sweep((3.9, 3.5, 5.0)),
    estimators.Theorem(estimators.Lyapunov(steps=200), FEW),
    estimators.Trajectory(steps=20),
    estimators.Uncertainty(samples=8),
    estimators.Zoom(levels=2, points=11),
]


def drawn(made):
    assert made.errors == []
    return {figure.title: figure.plot() for figure in made.figures}


@pytest.mark.parametrize(
    "problem",
    [logistic(), logistic(5.0), logistic().replace(start=[0.0])],
    ids=["rough", "diverging", "constant"],
)
def test_every_estimator_is_drawn_and_worded_whatever_it_found(problem):
    store = stored("a.h5", {type(each).__name__: (problem, each) for each in ON_ANY})
    assert store.failed == {}
    made = fe.report(store)
    shown = [text for figure in drawn(made).values() for text in texts(figure)]
    assert not [text for text in shown if "$" in text or "nan" in text]
    assert not [each.text for each in made.findings if "nan" in each.text.lower()]
    assert made.findings[0].verdict == store["Holder"]["verdict"]
    if not store["Objective"]["diverged"] and problem.start.any():
        with_panel = {name for figure in made.figures for name in figure.studies}
        assert set(store) - with_panel == {"Objective"}


def test_planes_gradients_and_attractors_show_the_stored_numbers():
    policy = Gaussian(MLP((2, 1)), std=0.1)
    noisy = fe.Problem(Pendulum(), policy, Quadratic(), [0.1, 0.2], horizon=20)
    plane = fe.estimate(noisy, estimators.Plane(points=5))
    [mesh] = plane.plot().axes[0].collections
    np.testing.assert_array_equal(mesh.get_array(), plane["J"].T)
    gradient = fe.estimate(noisy, estimators.PolicyGradient(samples=16))
    np.testing.assert_array_equal(
        gradient.plot().axes[0].lines[0].get_ydata(), gradient["gradient"]
    )
    for system, projection in (Lorenz(), "3d"), (Henon(), "rectilinear"):
        orbit = fe.estimate(
            fe.Problem(system, Idle(), Quadratic(), ()), estimators.Trajectory(2000)
        )
        assert orbit.plot().axes[0].name == projection


def test_the_fitted_line_is_the_regressions_own():
    result = fe.estimate(logistic(), FEW)
    sigma, variance = result.plot().axes[0].lines[1].get_data()
    np.testing.assert_allclose(
        np.log10(variance), result["intercept"] + result["slope"] * np.log10(sigma)
    )


@pytest.mark.parametrize(
    ("theta", "gamma", "words"),
    [
        (4.0, 0.6, "part faster than γ = 0.6"),
        (4.0, 0.4, "part no faster than γ = 0.4"),
        (3.3, 0.9, "draw together"),
        (5.0, 0.9, "diverged"),
    ],
)
def test_findings_set_the_exponent_against_the_discount(theta, gamma, words):
    """At θ = 4, λ = ln 2, so the critical γ is 0.5."""
    store = stored("a.h5", {"λ": (logistic(theta, gamma), estimators.Lyapunov(steps=2000))})
    [finding] = fe.report(store).findings
    assert words in finding.text


def test_names_with_a_heading_share_a_figure_and_keep_their_letters():
    one, two = (estimators.Slice(points=5, gammas=g) for g in (None, (0.5, 0.9)))
    studies = {
        "Figure 7b–c: both": (logistic(), two),
        "alone: here": (logistic(), one),
        "Figure 7e: γ = 0.9": (logistic(), one),
        "plain": (logistic(), one),
    }
    figures = drawn(fe.report(stored("a.h5", studies)))
    assert {
        title: [ax.get_title("left") for ax in each.axes] for title, each in figures.items()
    } == {
        "Figure 7": ["(b) both", "(c) both", "(e) γ = 0.9"],
        "Logistic": ["(a) alone: here", "(b) plain"],
    }
    subtitles = [[text.get_text() for text in ax.texts] for ax in figures["Figure 7"].axes]
    assert subtitles == [["γ = 0.5"], ["γ = 0.9"], []]


def test_many_studies_are_compared_and_split_over_figures():
    gammas = np.linspace(0.9, 0.3, 13).tolist()
    made = fe.report(stored("a.h5", {f"at {g}": (logistic(gamma=g), Parabola()) for g in gammas}))
    assert [len(figure.studies) for figure in made.figures] == [13, 12, 1]
    x, y = made.figures[0].plot().axes[0].lines[0].get_data()
    assert (list(x), list(y)) == (gammas[::-1], [-gamma for gamma in gammas[::-1]])


def test_the_fallback_leaves_what_another_analysis_draws():
    @attrs.frozen
    class Own(fe.Analysis):
        def analyse(self, store):
            yield fe.Figure("Own", lambda figure: None, "a")

    store = stored("a.h5", {name: (logistic(), Parabola()) for name in "ab"})
    made = fe.report(store, analyses=[OtherFigures(), Figures(), Own()])
    assert [figure.studies for figure in made.figures] == [("a",), ("b",)]


def test_an_unknown_result_is_drawn_from_its_axes():
    sigma, time = np.geomspace(1e-9, 1, 10), np.arange(8.0)
    result = fe.Result(
        sigma=sigma,
        time=time,
        kind=["_a", "$b$"],
        law=sigma**2,
        pair=np.outer(time, [1, 2]),
        field=np.outer(sigma, time),
    ).labelled(axes={"law": ("sigma",), "pair": ("time", "kind"), "field": ("sigma", "time")})
    law, pair, field, _ = result.labelled(settings={"estimator": "Slice"}).plot().axes
    assert (law.get_xscale(), law.get_yscale(), law.get_xlabel()) == ("log", "log", "σ")
    np.testing.assert_array_equal(pair.lines[1].get_ydata(), 2 * time)
    assert [text.get_text() for text in pair.get_legend().texts] == ["kind = _a", "kind = $b$"]
    np.testing.assert_array_equal(field.collections[0].get_array(), result["field"].T)


def test_a_result_shows_itself_in_a_notebook_and_changes_no_style(tmp_path):
    result = fe.estimate(logistic(), FEW).labelled(name=MARKUP)
    cell = result._repr_html_()
    assert "the slope k is" in cell
    assert "data:image/svg+xml" in cell
    assert "<b>$" not in cell
    figure = result.plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.savefig(tmp_path / "own.svg")
    assert MARKUP in svg_texts((tmp_path / "own.svg").read_bytes())
    given = Figure()
    assert result.plot(given) is given
    assert MARKUP in texts(given)
    assert matplotlib.rcParams["text.parse_math"]

    assert "<td>3</td>" in fe.Result(count=3)._repr_html_()
    with pytest.raises(fe.InputError, match="no installed analysis draws"):
        fe.Result(count=3).plot()


def test_an_envelope_keeps_every_extreme_and_gap_of_a_million_points():
    y = np.random.default_rng(0).normal(size=1_000_000).cumsum()
    y[123_457], y[654_321] = 1e6, np.nan
    kept = envelope(y, bins=1000)
    assert len(kept) <= 3002
    assert {0, 123_457, 654_321, 999_999} <= set(kept.tolist())
    thinned = np.full_like(y, np.nan)
    thinned[kept] = y[kept]
    for extreme in np.nanmin, np.nanmax:
        np.testing.assert_array_equal(*(extreme(v.reshape(1000, -1), axis=1) for v in (y, thinned)))
    assert len(fe.Result(y=y).plot().axes[0].lines[0].get_ydata()) < 5000


def test_a_narrow_range_is_labelled_from_a_round_origin():
    x = 3.9 + np.array([-2e-9, 2e-9])
    figure = fe.Result(x=x, y=[0.0, 5e6]).labelled(axes={"y": ("x",)}).plot()
    [ax] = figure.axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("(x − 3.9) / 10⁻⁹", "y / 10⁶")
    assert ax.xaxis.get_major_formatter()(3.9 - 1e-9) == "−1"


def test_letters_that_no_font_has_are_noticed_only_where_they_are_lost():
    figure = fe.Figure("", lambda figure: figure.subplots().set_title("\U0010fffd"))
    figure.save("kept.svg")
    with pytest.warns(fe.Notice, match="no installed font"):
        figure.save("lost.png")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.32193, "0.3219"),
        (-2.5e-7, "−2.5×10⁻⁷"),
        (1e-4, "10⁻⁴"),
        (0.99999, "0.99999"),
        (12345.6, "12350"),
        (-math.inf, "−∞"),
        (np.arange(10), "(0, 1, …, 9), 10 values"),
        (("a-b", None), "(a-b, None)"),
    ],
)
def test_values_read_as_in_prose(value, text):
    assert fe.readable(value) == text


def test_a_table_is_a_frame_where_pandas_is(monkeypatch):
    studies = {MARKUP: 0.5, FORMULA: 0.25}
    store = stored("a.h5", {name: (logistic(gamma=g), Parabola()) for name, g in studies.items()})
    assert contrasts(list(store.values())) == ["γ = 0.5", "γ = 0.25"]
    with pytest.raises(fe.InputError, match="of one length"):
        fe.Table("", {"a": [1], "b": []})
    table = table_of(store)
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "pandas", None)
        with pytest.raises(fe.InputError, match="pip install pandas"):
            table.frame()
    pytest.importorskip("pandas")
    assert table.frame().set_index("study")["top"].to_dict() == {MARKUP: -0.5, FORMULA: -0.25}
