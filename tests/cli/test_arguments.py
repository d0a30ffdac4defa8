from typing import Literal

import pytest

import fractal_engine as fe
from fractal_engine.arguments import parse_arguments


def scenario(
    rate: float = 1.0,
    count: int = 1,
    flag: bool = False,
    name: str = "",
    limit: int | None = None,
    label: str | None = None,
    gammas: tuple[float, ...] = (),
    names: list[str] | None = None,
    method: Literal["euler", "rk4"] = "rk4",
    bare_float=0.5,
    bare_int=1,
    anything=None,
):
    pass


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("rate=1e-3", 0.001),
        ("rate = 2", 2.0),
        ("rate=-inf", -float("inf")),
        ("count=1e4", 10_000),
        ("count=007", 7),
        ("count=18446744073709551615", 2**64 - 1),
        ("flag=True", True),
        ("flag=true", True),
        ("flag=FALSE", False),
        ("name=1e3", "1e3"),
        ("name=a=b, c", "a=b, c"),
        ("limit=None", None),
        ("limit=5", 5),
        ("label=none", None),
        ("label=07", "07"),
        ("gammas=[0.8, 0.9]", (0.8, 0.9)),
        ("gammas=0.8,1", (0.8, 1.0)),
        ("gammas=0.8", (0.8,)),
        ("gammas=[]", ()),
        ("names=[Pendulum-v1, acrobot]", ["Pendulum-v1", "acrobot"]),
        ("names=['a, b']", ["a, b"]),
        ("method=euler", "euler"),
        ("bare_float=1", 1.0),
        ("bare_int=1.5", 1.5),
        ("anything=[[1, 2], [true]]", [[1, 2], [True]]),
        ("anything=runs/a.zip", "runs/a.zip"),
    ],
)
def test_values_are_read_as_their_parameters_ask(assignment, expected):
    (value,) = parse_arguments(scenario, [assignment]).values()
    assert repr(value) == repr(expected)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("rate=0,99", "write 0.99"),
        ("bare_float=0,99", "write 0.99"),
        ("anything=0,99", "write 0.99"),
        ("gammas=0,99", "write 0.99"),
        ("count=10,000", "write 10000"),
        ("rate=fast", "rate must be a number, not 'fast'"),
        ("rate=true", "must be a number"),
        ("rate=", "must be a number"),
        ("rate=1" + "0" * 400, "must be a number"),
        ("count=1.5", "must be a whole number"),
        ("flag=maybe", "must be true or false"),
        ("gammas=[0.8, x]", "a list, each item a number"),
        ("method=midpoint", "euler or rk4"),
        ("rate=" + "(" * 1000, "must be a number"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause(assignment, message):
    with pytest.raises(fe.InputError, match=message):
        parse_arguments(scenario, [assignment])
