"""The formula language: its values, its logarithms and its messages."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wgf.errors import InputError
from wgf.problem.formula import Formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2*3^2 + 1", 19),
        ("2**-1", 0.5),
        ("8/4/2", 1),
        ("1 - 2 - 3 + +4", 0),
        ("(1 < 2) + (2 <= 2) - (3 > 4) + (1 == 1) + (1 != 1) + (0 >= 1)", 3),
        ("-(1 < 2)", -1),
        ("1 < 3 < 2", 0),
        ("2 and 3", 1),
        ("0 or 0 or 5", 1),
        ("not 2", 0),
        ("where(1 > 2, log(-1), 7)", 7),
        ("min(3, 1, 2) + max(3, 5)", 6),
        ("abs(-2)*sign(-3)*sqrt(16)", -8),
        ("ln(e^2) + log(1)", 2),
        ("arctan(1) + atan2(1, -1)", math.pi),
        ("sech(1)*cosh(1) + cot(1)*tan(1)", 2),
        ("  1 +\n\t2 ", 3),
        ("9^9^9^9", math.inf),
        ("1/0", math.inf),
    ],
)
def test_constant(text, expected):
    assert Formula(text)() == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(
    "name", ["exp", "log", "erf", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "atanh"]
)
def test_function(name):
    assert Formula(f"{name}(x)")(x=0.3) == pytest.approx(getattr(math, name)(0.3), rel=1e-15)


def test_values_are_a_new_array_of_the_broadcast_shape():
    x, y = np.arange(3.0)[:, None], np.arange(2.0)
    assert_array_equal(Formula("2")(x=x, y=y), np.full((3, 2), 2.0), strict=True)
    assert_array_equal(Formula("a*x + y", {"a": 10})(x=x, y=y), 10 * x + y)
    assert not np.shares_memory(Formula("x")(x=x), x)


def test_values_that_are_not_finite_come_without_a_warning():
    assert_array_equal(Formula("log(r)")(r=[-1, 0, 1]), [np.nan, -np.inf, 0])
    assert np.isnan(Formula("(-8)^(1/3)")())


def test_parameters_are_case_sensitive_and_may_be_greek():
    parameters = {"T": 2, "lambda": 3, "\N{MICRO SIGN}": 5}
    assert Formula("T*t*lambda*\N{GREEK SMALL LETTER MU}", parameters)(t=7) == 210


@pytest.mark.parametrize("name", ["x", "t", "pi", "e", "exp", "and", "2a", "a b"])
def test_parameter_cannot_hide_a_built_in_name(name):
    with pytest.raises(InputError, match="parameter"):
        Formula("1", {name: 1})


def test_sum_of_a_thousand_terms():
    text = " + ".join(f"exp(-(x - {k})^2)" for k in range(1000))
    exponents = -((1030.0 - np.arange(1000)) ** 2)
    assert Formula(text).signed_log(x=1030)[1] == pytest.approx(np.logaddexp.reduce(exponents), rel=1e-14)


def test_deepest_formula_can_be_evaluated():
    assert Formula("abs(" * 98 + "exp(-x)" + ")" * 98).signed_log(x=1000) == (1, -1000)


X = np.linspace(0.5, 60, 120)


@pytest.mark.parametrize(
    ("text", "log"),
    [
        ("exp(-x^2/2)", -(X**2) / 2),
        ("exp(1000*x)", 1000 * X),
        ("x^2*exp(-x^2)/3", 2 * np.log(X) - X**2 - np.log(3)),
        ("exp(-x^2) + 2*exp(-(x - 1)^2)", np.logaddexp(-(X**2), np.log(2) - (X - 1) ** 2)),
        ("exp(-x^2) - exp(-2*x^2)", np.log1p(-np.exp(-(X**2))) - X**2),
        ("e^(-x^2)", -(X**2)),
        ("x^400*exp(-x)", 400 * np.log(X) - X),
        ("sqrt(abs(-exp(-x^2)))", -(X**2) / 2),
        ("(-exp(-x^2))^2", -2 * X**2),
        ("sech(100*x)^2", 2 * np.log(2) - 200 * X),
        ("sinh(100*x)", 100 * X - np.log(2)),
        ("1/(1 + exp(100*x))", -100 * X),
        ("max(exp(-x^2), exp(-30*x), -1)", np.maximum(-(X**2), -30 * X)),
        ("min(exp(-x^2), exp(-30*x))", np.minimum(-(X**2), -30 * X)),
        ("(x > 50)*exp(-x^2)", np.where(X > 50, -(X**2), -np.inf)),
        ("where(x > 50, exp(-x^2), 0)", np.where(X > 50, -(X**2), -np.inf)),
    ],
)
def test_logarithm_neither_underflows_nor_overflows(text, log):
    sign, found = Formula(text).signed_log(x=X)
    assert_allclose(found, log, rtol=1e-13)
    assert_array_equal(sign, log > -np.inf)


def test_logarithm_keeps_its_digits_among_the_subnormal_numbers():
    x = np.linspace(710, 744, 64)
    assert_allclose(Formula("1*exp(-x)").signed_log(x=x)[1], -x, rtol=1e-15)


def test_potential_of_a_mixture_has_its_tails():
    assert_allclose(Formula("-log(exp(-x^2) + exp(-2*x^2))")(x=[40, 50]), [1600, 2500])


formulas = st.recursive(
    st.sampled_from(["x", "2", "0.5", "(-3)"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({} + {})",
                "({} - {}/7)",
                "({}*{})",
                "({}/(1 + {}^2))",
                "min({}, {})",
                "max({}, {})",
                "abs({})",
                "({})^3",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@given(formulas)
def test_both_arithmetics_agree_with_python(text):
    x = 0.731
    expected = eval(text.replace("^", "**"), {"x": x})
    assert Formula(text)(x=x) == pytest.approx(expected, rel=1e-12)
    sign, log = Formula(text.replace("x)", "(x*exp(-800)*exp(800)))")).signed_log(x=x)
    assert sign * np.exp(log) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("exp(-z^2)", "'z' is not known"),
        ("X^2", "Did you mean 'x'"),
        ("sigm*x", "Did you mean 'sigma'"),
        ("xy", "Did you mean 'x*y'"),
        ("Exp(x)", "Did you mean 'exp'"),
        ("2x", "needs *"),
        ("2 x", "needs *"),
        ("2(x + 1)", "needs *"),
        ("x(x + 1)", "needs *"),
        ("(x + 1)x", "needs *"),
        ("sin x", "needs brackets"),
        ("exp^x", "needs brackets"),
        ("\N{MINUS SIGN}x", "plain minus"),
        ("x²", "x^2"),
        ("|x|", "abs(x)"),
        ("exp(-(x^2)", "2 open and 1 close"),
        ("V = x^2", "right-hand side"),
        ("x +", "ends in the middle"),
        ("0,5*x", "decimals"),
        ("1 if x > 0 else 0", "where("),
        ("max(x)", "two or more"),
        ("log(x, 2)", "takes 1 argument"),
        ("", "nothing"),
        ("1e999", "1.8e308"),
        ("x # note", "'#'"),
        pytest.param("x + " * 30_000 + "x", "limit is 100,000", id="long"),
        pytest.param("x+" * 40_000 + "x", "too many operations", id="many"),
        pytest.param("-" * 150 + "x", "nested", id="deep"),
        pytest.param("(" * 500 + "x" + ")" * 500, "nested", id="brackets"),
        pytest.param("(0 < " * 40 + "x" + " < 1)" * 40, "a < b and b < c", id="chains"),
        ("y", "only x may vary"),
    ],
)
def test_message(text, clue):
    with pytest.raises(InputError) as error:
        Formula(text, {"sigma": 1})(x=1)
    assert clue in str(error.value)
    assert len(str(error.value)) < 400


@pytest.mark.parametrize(
    "text",
    ["(1).real", "np.exp(x)", "__import__(x)", "open('f')", "[x for x in x]", "lambda: 1", "1j", "True", "x // 2"],
)
def test_python_is_refused(text):
    with pytest.raises(InputError, match="in the formula"):
        Formula(text)


def test_a_number_may_touch_a_word(recwarn):
    assert Formula("x > 1or x < 0")(x=[-1, 0.5, 2]).tolist() == [1, 0, 1]
    assert not recwarn


@given(st.lists(st.sampled_from([*"x12.e+-*/^(),<=! ", "exp", "max", "where", " and ", " not "]), max_size=8))
def test_any_text_gives_values_or_a_message(pieces):
    try:
        assert Formula("".join(pieces))(x=X).shape == X.shape
    except InputError as error:
        assert "formula" in str(error)
