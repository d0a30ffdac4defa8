"""How one estimator's results are shown."""

from collections.abc import Callable, Iterable, Mapping

import attrs

import fractal_engine as fe

from .panels import Panel


@attrs.frozen
class Reading:
    """Its panels and its sentence.

    Attributes:
        needs: Names that the result must have. Another package's estimator may share a class name.
        key: The scalar by which such studies are compared, if there is one.
        together: Panels that several studies share. It is given them by their short names.
    """

    needs: tuple[str, ...]
    panels: Callable[[fe.Result], Iterable[Panel]] = lambda _: ()
    words: Callable[[fe.Result], str] = lambda _: ""
    key: str = ""
    together: Callable[[Mapping[str, fe.Result]], Iterable[Panel]] = lambda _: ()
