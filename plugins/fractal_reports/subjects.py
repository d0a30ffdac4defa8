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


def by_subject(results: Sequence[fe.Result]) -> Iterator[tuple[str, list[fe.Result]]]:
    """Studies whose names share a heading, as in "Figure 4a: …", and the others by system."""
    headings = {study: _heading(study) for study in map(study_of, results)}
    counts = Counter(headings.values())

    def subject_of(result: fe.Result) -> str:
        heading = headings[study_of(result)]
        return heading if heading and counts[heading] > 1 else str(result.settings["system"])

    for subject, group in grouped(results, subject_of).items():
        yield subject if len(set(map(study_of, group))) > 1 else study_of(group[0]), group


def _heading(study: str) -> str:
    parts = _HEADED.fullmatch(study)
    return parts["heading"] if parts else ""


def short_name(subject: str, result: fe.Result) -> tuple[str, str]:
    """A study's name in the subject's figure, and the letter that it asks for, if any."""
    parts = _HEADED.fullmatch(study_of(result))
    if not parts or parts["heading"] != subject:
        return result.name, ""
    if store := result.settings.get("store"):
        return f"{store}: {parts['rest']}", ""
    return parts["rest"], parts["letter"] or ""


def by_short_name(subject: str, results: Sequence[fe.Result]) -> dict[str, fe.Result]:
    """By their full names, if two short ones are the same."""
    short = {short_name(subject, result)[0]: result for result in results}
    return short if len(short) == len(results) else {result.name: result for result in results}


def placed(subject: str, result: fe.Result, panels: Iterable[Panel]) -> Iterator[Panel]:
    """A study's panels as they stand in the subject's figure, where nothing is said twice."""
    title, letter = short_name(subject, result)
    said = title.replace(": ", ", ").split(", ")
    for panel in panels:
        subtitle = ", ".join(part for part in panel.subtitle.split(", ") if part not in said)
        yield attrs.evolve(panel, title=title, subtitle=subtitle, letter=letter)
        letter = ""
