"""Stores to report on, and ways to read what a report made of them."""

import base64
import html.parser
import warnings
from pathlib import Path
from xml.etree import ElementTree

import attrs
import numpy as np
from matplotlib.text import Text

import fractal_engine as fe
from fractal_control import Linear, Logistic, Quadratic

MARKUP, FORMULA = "<b>$x_1$</b>", "=1+1"


def logistic(theta=3.9, gamma=0.9):
    return fe.Problem(Logistic(), Linear(), Quadratic(), [theta], gamma=gamma, horizon=200)


@attrs.frozen
class Parabola(fe.Estimator):
    """An estimator that no analysis knows."""

    verdict: str = ""

    def estimate(self, problem, rng):
        x = np.linspace(0, 1, 5)
        judged = {"verdict": self.verdict, "reason": "It is so."} if self.verdict else {}
        result = fe.Result(judged, top=-problem.gamma, x=x, y=problem.gamma * x**2)
        return result.labelled(axes={"y": ("x",)})


@attrs.frozen
class Failing(fe.Estimator):
    def estimate(self, problem, rng):
        raise ValueError("<i>no luck</i>")


def stored(path, studies):
    """A store of `name: (problem, estimator)`."""
    scenario = fe.Scenario({name: fe.Study(*pair) for name, pair in studies.items()})
    with warnings.catch_warnings(action="ignore"):
        return fe.run(scenario, path, workers=1, progress=False)


def texts(figure):
    """Every text of a Matplotlib figure that has been laid out."""
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def svg_texts(image):
    return [text.text for text in ElementTree.fromstring(image).findall(".//{*}text")]


class Page(html.parser.HTMLParser):
    """A page's tags, the text that it shows, and the texts in its figures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = " ".join(self.pieces)
        sources = [found["src"] for tag, found in self.tags if tag == "img"]
        self.figures = [svg_texts(base64.b64decode(src.partition(",")[2])) for src in sources]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip() and self.lasttag != "style":
            self.pieces.append(" ".join(data.split()))
