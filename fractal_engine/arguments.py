"""`NAME=VALUE` texts from the command line, as arguments for a function or a class."""

import ast
import collections.abc
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

from .errors import InputError, PluginError, explain

MAX_LENGTH = 100_000
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SEQUENCES = (list, tuple, collections.abc.Sequence, collections.abc.Iterable)
_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number"}


def parse_arguments(function: Callable[..., Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Each value is read as the type that its parameter is annotated with, or has by default."""
    parameters = _parameters(function)
    arguments = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r:.80}")
        if len(text) > MAX_LENGTH:
            raise InputError(f"--set {name:.80} is longer than {MAX_LENGTH:,} characters")
        name = name.strip()
        check_names(function, [name])
        arguments[name] = _convert(name, text, _expected(parameters.get(name)))
    return arguments


def construct(cls: type, assignments: Iterable[str], prefix: str = "") -> Any:
    """An instance with these fields, whose names the user writes after `prefix`."""
    arguments = parse_arguments(cls, (text.removeprefix(prefix) for text in assignments))
    if missing := [field for field in needed_arguments(cls) if field not in arguments]:
        raise InputError(f"{cls.__name__} needs --set {prefix}{missing[0]}=VALUE")
    try:
        return cls(**arguments)
    except InputError:
        raise
    except Exception as error:
        raise PluginError(explain(error)) from error


def needed_arguments(cls: type) -> list[str]:
    """The fields that have no default."""
    return [
        name
        for name, field in inspect.signature(cls).parameters.items()
        if field.default is field.empty
        and field.kind not in (field.VAR_POSITIONAL, field.VAR_KEYWORD)
    ]


def check_names(function: Callable[..., Any], names: Iterable[str]) -> None:
    """Refuses a name that `function` does not take."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for name in names:
        if name not in parameters:
            known = ", ".join(parameters) or "none"
            raise InputError(f"{function.__name__} has no setting {name!r}: it has {known}")


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function, eval_str=True).parameters)
    except NameError:  # An annotation names something imported for type checking alone.
        return dict(inspect.signature(function).parameters)


def _expected(parameter: inspect.Parameter | None) -> Any:
    if parameter is None:
        return Any
    if parameter.annotation is not parameter.empty and not isinstance(parameter.annotation, str):
        return parameter.annotation
    kind = type(parameter.default)
    # A default of 1 does not say that 1.5 is wrong.
    return int | float if kind is int else kind if kind in (bool, float, str, list, tuple) else Any


def _convert(name: str, text: str, expected: Any) -> Any:
    value = _literal(text.strip())
    choices = _choices(expected)
    if str in choices:
        return next(_fitted(value, [choice for choice in choices if choice is not str]), text)
    _refuse_comma_in_number(name, text.strip(), choices)
    for fitted in _fitted(value, choices):
        return fitted
    raise InputError(f"{name} must be {' or '.join(map(_describe, choices))}, not {text!r:.80}")


def _refuse_comma_in_number(name: str, text: str, choices: list[Any]) -> None:
    """`0,99` is more likely one number than a list of two, unless the list is of whole numbers."""
    one_number = any(choice in (int, float) for choice in choices)
    if one_number and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        raise InputError(f"{name}={text} has a comma in a number: write {text.replace(',', '')}")
    wholes = any(typing.get_args(choice)[:1] == (int,) for choice in choices)
    before_comma = r"\d+" if one_number else "0"
    if not wholes and re.fullmatch(rf"[-+]?{before_comma},\d+(e[-+]?\d+)?", text):
        raise InputError(
            f"{name}={text} has a comma in a number: write {text.replace(',', '.')}, with a point"
            + ("" if one_number else f", or [{text}] for a list of two")
        )


def _choices(expected: Any) -> list[Any]:
    is_union = typing.get_origin(expected) in (typing.Union, types.UnionType)
    return list(typing.get_args(expected)) if is_union else [expected]


def _literal(text: str) -> Any:
    """A Python literal, where true, false and none may have any case and words need no quotes."""
    try:
        return _evaluate(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        inner = text[1:-1] if text[:1] + text[-1:] in ("[]", "()") else text
        if "," in text or inner != text:
            return [_word(item.strip()) for item in inner.split(",")]
        return _word(text)


def _evaluate(node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_evaluate(item) for item in node.elts]
    return _word(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)


def _word(text: str) -> Any:
    for number in int, float:
        try:
            return number(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)


def _fitted(value: Any, choices: list[Any]) -> collections.abc.Iterator[Any]:
    """`value` as each of the types that it can be."""
    is_number = type(value) in (int, float)
    for choice in choices:
        origin, inner = typing.get_origin(choice) or choice, typing.get_args(choice)
        if choice is int:
            if is_number and (type(value) is int or value.is_integer()):
                yield int(value)
        elif choice is float:
            if is_number and not (type(value) is int and abs(value) > sys.float_info.max):
                yield float(value)
        elif choice is bool:
            if value in (0, 1):
                yield bool(value)
        elif choice is type(None):
            if value is None:
                yield None
        elif choice is str:
            yield str(value)
        elif origin is typing.Literal:
            if value in inner:
                yield value
        elif origin in _SEQUENCES:
            items = value if isinstance(value, list) else [value]
            uniform = inner and all(other in (inner[0], ...) for other in inner)
            kinds = _choices(inner[0]) if uniform else [Any]
            fitted = [list(_fitted(item, kinds))[:1] for item in items]
            if all(fitted):
                yield (list if origin is list else tuple)(item for (item,) in fitted)
        else:
            yield value


def _describe(choice: Any) -> str:
    origin, inner = typing.get_origin(choice) or choice, typing.get_args(choice)
    if origin is typing.Literal:
        return " or ".join(map(str, inner))
    if origin in _SEQUENCES:
        return "a list" + (f", each item {_describe(inner[0])}" if inner else "")
    return _DESCRIPTIONS.get(choice, "none" if choice is type(None) else str(choice))
