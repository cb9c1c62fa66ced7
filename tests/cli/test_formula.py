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


def test_a_formula_may_be_pasted_from_a_paper():
    a, b, rate = sympy.symbols("θ1 θ2 lambda")
    assert parse_formula("θ₁¹² + 2×θ₂⁻¹ + Abs(lambda)³") == a**12 + 2 / b + abs(rate) ** 3
    assert parse_inequalities("0 ≤ x ≤ π") == [sympy.Le(0, x), x <= sympy.pi]


def test_a_formula_that_sympy_would_never_finish_is_refused(monkeypatch):
    monkeypatch.setattr("dualflat.cli.files.formula.MOST_SECONDS", 0.2)
    with pytest.raises(ValueError, match="takes more than the limit"):
        parse_inequalities("(0^999)^sinh(x^999) >= 999")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').mkdir('made')", "cannot hold"),
        ("x.real", "cannot hold"),
        ("(lambda: 1)()", "cannot be read"),
        ("x^2 # + y^2", "cannot hold '#'"),
        ("x^4 + 1e-999*x^2", "cannot hold"),
        ("1if x else 2", "cannot be read"),
        ("x^2 + acos(2)", "not real"),
        ("x^2 + acos(cos(1e300))", "SymPy cannot"),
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


PIECES = [*"xy20+-*/^()²#,", "999", ".5", "exp(", "log(", "gamma(", "acos("]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_an_expression_or_a_message(text):
    try:
        assert isinstance(parse_formula(text), sympy.Expr)
    except ValueError as error:
        assert "formula" in str(error)
