"""Structural models written by hand. An equation is arithmetic on arrays, and never runs as code."""

import ast
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from tocsin.causal.models.graph import PRIME, CausalGraph, unprimed
from tocsin.causal.models.model import NOISE, Mechanism, Normal, StructuralModel
from tocsin.core.errors import TocsinError, unknown

MAX_LENGTH = 2000
_MARK = "__before"  # stands for a prime, which Python cannot parse
_FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in ("abs", "cos", "exp", "log", "sign", "sin", "sqrt", "tanh")},
    "min": np.minimum,
    "max": np.maximum,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: lambda a, b: np.where(b == 0, 0.0, a / np.where(b == 0, 1.0, b)),
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_Term = Callable[[Mapping[str, Any]], Any]
Equation = str | float | Mechanism


def structural_model(
    equations: Mapping[str, Equation | Sequence[Equation]],
    *,
    slices: int = 1,
    noise: Mapping[str, float | Normal] | float = 1.0,
    hidden: Collection[str] = (),
) -> StructuralModel:
    """A model from an equation for each variable, or a list with one a slice. The graph follows from them.

    `noise` holds standard deviations. `hidden` names the confounders, which have no causes.

    >>> model = structural_model({"X": "0", "Y": "2 * X + Y'"}, slices=2, noise=0)
    >>> model.do({"X": 1}).sample(1)["Y"].tolist()
    [[2.0, 4.0]]
    """
    for name in [*hidden, *(noise if isinstance(noise, Mapping) else ())]:
        if name not in equations:
            raise TocsinError(unknown("variable", name, equations))
    mechanisms = {}
    for name, given in equations.items():
        spread = noise.get(name, 1.0) if isinstance(noise, Mapping) else noise
        listed = [given] if isinstance(given, str | int | float | Mechanism) else given
        if not listed or not name.isidentifier() or name in (NOISE, "pi"):
            raise TocsinError(
                f"{name!r} needs an equation, and a name of letters and digits other than noise or pi"
            )
        own = spread if isinstance(spread, Normal) else Normal(spread)
        mechanisms[name] = [_mechanism(name, each, own, equations) for each in listed]
    graph = _graph(mechanisms, hidden)
    return StructuralModel(graph, {name: mechanisms[name] for name in (*hidden, *graph.variables)}, slices)


def _graph(mechanisms: Mapping[str, Sequence[Mechanism]], hidden: Collection[str]) -> CausalGraph:
    causes = {name: sorted({c for m in own for c in m.inputs} - {NOISE}) for name, own in mechanisms.items()}
    edges = [f"{cause} -> {name}" for name in causes for cause in causes[name] if cause not in hidden]
    for name in hidden:
        if causes[name] or any(name + PRIME in each for each in causes.values()):
            raise TocsinError(f"the hidden variable {name} may have no causes, and acts within its slice")
        edges += [f"{a} <-> {b}" for a, b in combinations([v for v in causes if name in causes[v]], 2)]
    return CausalGraph(edges, [name for name in mechanisms if name not in hidden])


def _mechanism(name: str, equation: Equation, noise: Normal, variables: Collection[str]) -> Mechanism:
    if isinstance(equation, Mechanism):
        return equation
    text, place = str(equation), f"the equation of {name}"
    if len(text) > MAX_LENGTH:
        raise TocsinError(f"found {len(text):,} characters; the limit is {MAX_LENGTH:,}", place=place)
    used: list[str] = []
    try:
        source = re.sub(r"(?<=\w)['\N{RIGHT SINGLE QUOTATION MARK}]", _MARK, " ".join(text.split()))
        term = _compile(ast.parse(source.replace("^", "**"), mode="eval").body, used)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise TocsinError(
            f"found {text!r}; expected arithmetic, such as 2 * exp(-X) + Y'", place=place
        ) from None
    except TocsinError as error:
        raise TocsinError(error.message, place=place) from None
    inputs = tuple(dict.fromkeys(used))
    for each in inputs:
        if each != NOISE and unprimed(each) not in variables:
            raise TocsinError(unknown("variable", unprimed(each), variables), place=place)

    def function(*values: Any) -> Any:
        with np.errstate(all="ignore"):
            result = term(dict(zip(inputs, values, strict=True)))
        if not np.isfinite(result).all():
            raise TocsinError(f"{text} is infinite or undefined for some of its inputs", place=place)
        return result

    return Mechanism(inputs, function, noise)


def _compile(node: ast.expr, used: list[str]) -> _Term:
    match node:
        case ast.Constant(value=int() | float() as value):
            number = np.float64(value)
            return lambda _: number
        case ast.Name(id="pi"):
            return lambda _: np.pi
        case ast.Name(id=written):
            used.append(name := written.replace(_MARK, PRIME))
            return lambda values: values[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            function, parts = _OPERATORS[type(sign)], [operand]
        case ast.BinOp(left=a, op=op, right=b) | ast.Compare(left=a, ops=[op], comparators=[b]) if (
            type(op) in _OPERATORS
        ):
            function, parts = _OPERATORS[type(op)], [a, b]
        case ast.Call(func=ast.Name(id=called), args=parts, keywords=[]):
            if called not in _FUNCTIONS:
                raise TocsinError(unknown("function", called, _FUNCTIONS))
            function = _FUNCTIONS[called]
            if len(parts) != _FUNCTIONS[called].nin:
                raise TocsinError(f"found {len(parts)} arguments; {called} takes {_FUNCTIONS[called].nin}")
        case _:
            raise SyntaxError
    terms = [_compile(part, used) for part in parts]
    return lambda values: np.asarray(function(*[term(values) for term in terms]), np.float64)
