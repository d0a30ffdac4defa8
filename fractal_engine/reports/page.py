"""A report as one HTML page, and a result as a notebook's cell."""

import base64
import functools
from pathlib import PurePath

import attrs
import jinja2
from markupsafe import Markup

from ..analysis import Figure
from ..result import Result
from ..store.gathered import store_of
from ..store.reader import Store
from .files import MARK
from .report import Report, report
from .text import readable, showable, varying_settings

ROWS_SHOWN = 500
PAGE_DPI = 200
SETTING_DIGITS = 8


@attrs.frozen
class _Plate:
    """A drawn figure, with the settings that its studies share and each study's own."""

    figure: Figure
    image: str
    shared: dict[str, str]
    own: dict[str, dict[str, str]]


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: showable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"readable": readable, "file_name": lambda path: PurePath(path).name}
    templates.globals |= {"mark": Markup(MARK), "rows_shown": ROWS_SHOWN}
    return templates


def page(made: Report) -> str:
    """The whole page. It holds no script, and refers to nothing outside itself."""
    plates = _plates(made)
    # A comparison comes before a study's own figure, so a finding links to the last.
    numbers = {name: at for at, plate in enumerate(plates, 1) for name in plate.figure.studies}
    runs = {id(run): run for run in map(made.store.run_of, made.store)}
    return (
        _templates()
        .get_template("page.html")
        .render(report=made, plates=plates, numbers=numbers, runs=runs.values())
    )


def notebook_cell(result: Result) -> str:
    """The result's findings, figures and scalars."""
    made = report(store_of(result))
    template = _templates().get_template("cell.html")
    return template.render(result=result, report=made, plates=_plates(made))


def _plates(made: Report) -> list[_Plate]:
    plates = []
    for figure in made.figures:
        from .canvas import encoded

        with made.surviving(f"the figure {figure.title!r}"):
            [svg] = encoded(figure, ["svg"], PAGE_DPI)
            image = Markup("data:image/svg+xml;base64," + base64.b64encode(svg).decode())
            plates.append(_Plate(figure, image, *_settings(figure, made.store)))
    return plates


def _settings(figure: Figure, store: Store) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    results = [store[name] for name in figure.studies if name in store]
    varying = set(varying_settings(results))
    texts = {
        result.name: {
            name: readable(value, SETTING_DIGITS) for name, value in result.settings.items()
        }
        for result in results
    }
    shared = {
        name: text
        for name, text in next(iter(texts.values()), {}).items()
        if name not in varying and all(name in other for other in texts.values())
    }
    own = {
        study: {name: text for name, text in settings.items() if name not in shared}
        for study, settings in texts.items()
    }
    return shared, own
