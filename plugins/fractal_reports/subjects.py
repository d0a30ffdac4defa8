"""Which studies share a figure, and under which letters."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import attrs

import fractal_engine as fe

from .panels import Panel
from .words import grouped, study_of

# "Figure 4b–d: acrobot" has the heading "Figure 4", and its first panel is (b).
_HEADED = re.compile(r"(?P<heading>.+?)((?<=\d)(?P<letter>[a-z])([–-][a-z])?)?: (?P<rest>.+)")


def by_subject(results: Sequence[fe.Result]) -> dict[str, list[fe.Result]]:
    """Studies whose names share a heading, as in "Figure 4a: …", and the others by system."""
    headings = {study: _heading(study) for study in map(study_of, results)}
    counts = Counter(headings.values())

    def subject(result: fe.Result) -> str:
        heading = headings[study_of(result)]
        return heading if heading and counts[heading] > 1 else str(result.settings["system"])

    return grouped(results, subject)


def _heading(study: str) -> str:
    parts = _HEADED.fullmatch(study)
    return parts["heading"] if parts else ""


def placed(subject: str, result: fe.Result, panels: Iterable[Panel]) -> Iterator[Panel]:
    """A study's panels as they stand in the subject's figure, where nothing is said twice."""
    title, letter = result.name, ""
    parts = _HEADED.fullmatch(study_of(result))
    if parts and parts["heading"] == subject:
        if store := result.settings.get("store"):
            title = f"{store}: {parts['rest']}"
        else:
            title, letter = parts["rest"], parts["letter"] or ""
    said = title.replace(": ", ", ").split(", ")
    for panel in panels:
        subtitle = ", ".join(part for part in panel.subtitle.split(", ") if part not in said)
        yield attrs.evolve(panel, title=title, subtitle=subtitle, letter=letter)
        letter = ""
