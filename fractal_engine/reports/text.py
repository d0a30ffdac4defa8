"""Values and settings, as a reader wants to see them."""

import math
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ..result import Result

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_ITEMS_SHOWN = 6
# XML forbids most control characters, and UTF-8 cannot hold a lone surrogate.
_UNSHOWABLE = re.compile(r"[\0-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def showable(text: str) -> str:
    """Text as typed, but with what no page or figure can hold spelt out."""
    return _UNSHOWABLE.sub(lambda match: repr(match[0])[1:-1], text)


def readable(value: Any, digits: int = 4) -> str:
    """A number, text or array as prose shows it: 0.3219, 2.5×10⁻⁷, −∞, (1, 0.1)."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim):
        value = value.item()
    if isinstance(value, np.ndarray) and value.ndim > 1 and value.size > _ITEMS_SHOWN:
        return f"{' × '.join(map(str, value.shape))} values"
    if isinstance(value, np.ndarray | tuple | list):
        if len(value) <= _ITEMS_SHOWN:
            return f"({', '.join(readable(item, digits) for item in value)})"
        first, second, last = (readable(value[index], digits) for index in (0, 1, -1))
        return f"({first}, {second}, …, {last}), {len(value):,} values"
    if isinstance(value, float):
        return _number(value, digits).replace("-", "−")
    return str(value)


def power_of_ten(exponent: int) -> str:
    """10⁻⁷ for −7."""
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def _number(value: float, digits: int) -> str:
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "-∞"}.get(value, "NaN")
    text = f"{value:.{digits}g}"
    if text == "1" and digits > 3 and value < 1 - 1e-12:
        # γ = 0.99999 must not read as 1, unless only a rough figure is asked for.
        return f"{value:.{1 - math.floor(math.log10(1 - value))}g}"
    if 0 < abs(float(text)) < 1e-3:
        text = re.sub(r"\.?0*e", "e", f"{value:.{digits - 1}e}")
    mantissa, _, exponent = text.partition("e")
    if not exponent:
        return text
    if 0 < int(exponent) < 5:
        return f"{float(text):.0f}"
    power = power_of_ten(int(exponent))
    return mantissa[:-1] + power if mantissa.lstrip("-") == "1" else f"{mantissa}×{power}"


def setting_key(value: Any) -> Hashable:
    """What is equal for equal settings, arrays and NaN included."""
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value)


def varying_settings(results: Iterable[Result]) -> list[str]:
    """The names of the settings that have more than one value among the results that have them."""
    values: dict[str, set[Hashable]] = {}
    for result in results:
        for name, value in result.settings.items():
            values.setdefault(name, set()).add(setting_key(value))
    return [name for name, seen in values.items() if len(seen) > 1]
