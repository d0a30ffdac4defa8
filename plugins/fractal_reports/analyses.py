"""The analyses that every report runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

import fractal_engine as fe
from fractal_control import Linear, Logistic, Quadratic
from fractal_estimators import Lyapunov

from . import advice, chaos, gradients, landscapes, scaling, verdicts
from .comparisons import comparison_panels, first_number
from .generic import generic_panels
from .panels import Panel, figures
from .reading import Reading
from .subjects import by_short_name, by_subject, placed
from .words import grouped, study_of

_READINGS = (
    advice.READINGS
    | chaos.READINGS
    | gradients.READINGS
    | landscapes.READINGS
    | scaling.READINGS
    | verdicts.READINGS
)
_UNKNOWN = Reading(())


def _estimator(result: fe.Result) -> str:
    return str(result.settings.get("estimator", "Results"))


def _reading(result: fe.Result) -> Reading:
    reading = _READINGS.get(_estimator(result), _UNKNOWN)
    return reading if all(name in result for name in reading.needs) else _UNKNOWN


def _example() -> fe.Scenario:
    problem = fe.Problem(Logistic(), Linear(), Quadratic(), theta=[3.9], gamma=0.9)
    return fe.Scenario({"chaos": fe.Study(problem, Lyapunov())})


@attrs.frozen
class Findings(fe.Analysis):
    """What each study found, in plain words. A result's `verdict` leads, whoever computed it."""

    @classmethod
    def example(cls) -> fe.Scenario:
        return _example()

    def analyse(self, store: fe.Store) -> Iterator[fe.Finding]:
        for name, result in store.items():
            scalars, verdict = result.scalars, result.scalars.get("verdict", "")
            sentences = [_reading(result).words(result)]
            if verdict and not sentences[0]:
                sentences = [str(scalars.get(part, "")) for part in ("reason", "advice")]
            if isinstance(diverged := scalars.get("diverged"), int) and diverged:
                sentences.append(f"{diverged:,} of its rollouts diverged.")
            if (text := " ".join(filter(None, sentences))) or verdict:
                yield fe.Finding(text, name, verdict)


@attrs.frozen
class Figures(fe.Analysis):
    """The built-in estimators' panels, in a figure for each system or heading of a name."""

    @classmethod
    def example(cls) -> fe.Scenario:
        return _example()

    def analyse(self, store: fe.Store) -> Iterator[fe.Figure]:
        known = [result for result in store.values() if _reading(result) is not _UNKNOWN]
        for subject, results in by_subject(known):
            yield from _figures(subject, results, _reading)


@attrs.frozen
class OtherFigures(fe.Analysis):
    """Lines and maps of the arrays of any study that no other analysis draws."""

    fallback = True

    def analyse(self, store: fe.Store) -> Iterator[fe.Figure]:
        unknown = [result for result in store.values() if _reading(result) is _UNKNOWN]
        for estimator, results in grouped(unknown, _estimator).items():
            yield from _figures(estimator, results, _generic_reading)


def _generic_reading(result: fe.Result) -> Reading:
    return Reading((), generic_panels, key=first_number(result))


def _figures(
    subject: str, results: list[fe.Result], reading_of: Callable[[fe.Result], Reading]
) -> Iterator[fe.Figure]:
    panels = [
        panel for each in results for panel in placed(subject, each, reading_of(each).panels(each))
    ]
    compared: list[Panel] = []
    for alike in grouped(results, _estimator).values():
        reading = reading_of(alike[0])
        compared += comparison_panels(alike, reading.key)
        panels += reading.together(by_short_name(subject, alike))
    yield from figures(f"{subject}, compared", compared)
    yield from figures(subject, panels)


@attrs.frozen
class Tables(fe.Analysis):
    """A table for each estimator: the settings in which its studies differ, and their scalars."""

    def analyse(self, store: fe.Store) -> Iterator[fe.Table]:
        for estimator, results in grouped(map(store.summary, store), _estimator).items():
            yield table_of(store.only(result.name for result in results), estimator)


def table_of(store: fe.Store, title: str = "Studies") -> fe.Table:
    """A row for each study: its headline, the settings in which they differ, and other scalars.

    It reads no array, so a setting that is one, such as θ, has no column.
    """
    results = [store.summary(name) for name in store]
    scalars = dict.fromkeys(name for result in results for name in result)
    headline = [name for result in results for name in result.headline if name in scalars]
    columns: dict[str, list[Any]] = {"study": list(map(study_of, results))}
    if any("store" in result.settings for result in results):
        columns["store"] = [result.settings["store"] for result in results]

    def add(names: Iterable[str], rows: Sequence[Mapping[str, Any]], kind: str) -> None:
        for name in names:
            columns[f"{name} ({kind})" if name in columns else name] = [r.get(name) for r in rows]

    settings = [result.settings for result in results]
    varying = [
        name
        for name in fe.varying_settings(results)
        if name not in columns and not any(hasattr(each.get(name), "shape") for each in settings)
    ]
    leading = dict.fromkeys(headline or scalars)
    add(leading, results, "result")
    add(varying, settings, "setting")
    add([name for name in scalars if name not in leading], results, "result")
    return fe.Table(title, columns, list(store))
