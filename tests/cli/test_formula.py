"""Typed formulas are parsed, never run."""

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from dualflat.cli.files.formula import parse_formula, parse_inequalities

x, y = sympy.symbols("x y")


def test_a_formula_reads_as_mathematics():
    assert parse_formula("-x^2/2 + ln(1 + e**y) − 0.1") == -(x**2) / 2 + sympy.log(
        1 + sympy.exp(y)
    ) - sympy.Rational(1, 10)
    assert parse_formula("+".join("x" * 400)) == 400 * x
    assert parse_inequalities("0 < x <= 1, y > x") == [sympy.Lt(0, x), x <= 1, y > x]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').mkdir('made')", "cannot hold"),
        ("x.real", "cannot hold"),
        ("(lambda: 1)()", "cannot hold"),
        ("'x'", "cannot hold"),
        ("2x", "products with"),
        ("1/0", "not real and finite"),
        ("9^9^9^9", "limit"),
        ("((x^100)^100)^100", "limit"),
        ("gamma(10^9)", "limit"),
        ("exp(1e9*log(2))", "limit"),
        ("exp(" * 50 + "x" + ")" * 50, "nested"),
        ("x+" * 600 + "x", "longer"),
    ],
)
def test_code_and_runaway_formulas_are_refused(terminal, text, message):
    assert message in terminal.error("spaces --potential", None, text)


PIECES = [
    "x",
    "y",
    "2",
    "999",
    "0",
    ".5",
    "+",
    "-",
    "*",
    "/",
    "^",
    "(",
    ")",
    "exp(",
    "log(",
    "gamma(",
    ",",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_an_expression_or_a_message(text):
    try:
        assert isinstance(parse_formula(text), sympy.Expr)
    except ValueError as error:
        assert "formula" in str(error)
