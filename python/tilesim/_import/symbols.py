"""Symbolic integers: polynomials over variables and over the operations that are not polynomial.

Each knows its range, which is what lets masks and wraps that cannot bite simplify away.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from .._errors import Error

_EVALUATE: dict[str, Callable[..., int]] = {
    "fdiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "rounds_up": lambda a, b: int(a < 0 and b != 0 and a % b != 0),
    "min": min,
    "max": max,
    "negative": lambda a: int(a < 0),
    "zero": lambda a: int(a == 0),
    "all": lambda *parts: int(all(parts)),
    "select": lambda condition, a, b: a if condition else b,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_MOST_PRODUCT_TERMS = 256
_POWERS = "powers_of_two"


def _digest(*parts: object) -> bytes:
    return blake2b(repr(parts).encode(), digest_size=12).digest()


@dataclass(frozen=True, eq=False)
class Table:
    values: Any  # a tuple, or a flat numpy array
    low: int
    high: int


class Atom:
    """A variable, a "lane" (an index within a tile), an "unknown", or an operation on `args`."""

    def __init__(
        self,
        op: str,
        args: tuple[Expr, ...] = (),
        low: float = -math.inf,
        high: float = math.inf,
        name: str = "",
        table: Table | None = None,
        failure: Error | None = None,
    ) -> None:
        self.op, self.args, self.low, self.high, self.name = op, args, low, high, name
        self.table = table  # what an "item" looks its argument up in
        self.failure = failure  # what to raise if an unknown turns out to matter
        self.key: bytes = _digest(op, name, [arg.key for arg in args] or (low, high))
        self.leaves: frozenset[Atom] = frozenset().union(*(arg.leaves for arg in args))
        if op in ("variable", "lane", "unknown"):
            self.leaves |= {self}

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def evaluate(self, values: Mapping[Atom, int]) -> int:
        if self.failure:
            raise self.failure
        if not self.args:
            return values[self]
        arguments = [arg.evaluate(values) for arg in self.args]
        if self.table:
            return int(self.table.values[arguments[0]])
        return _EVALUATE[self.op](*arguments)


Monomial = tuple[Atom, ...]


def _times(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


class Expr:
    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        kept = [(atoms, factor) for atoms, factor in terms.items() if factor]
        self.terms = dict(sorted(kept, key=lambda term: [atom.key for atom in term[0]]))
        self.key: bytes = _digest([([a.key for a in atoms], n) for atoms, n in self.terms.items()])
        self.leaves: frozenset[Atom] = frozenset().union(*(a.leaves for a in self.atoms()))
        self.low: float = 0
        self.high: float = 0
        for atoms, factor in self.terms.items():
            span: tuple[float, float] = (factor, factor)
            for atom in atoms:
                span = _times(span, (atom.low, atom.high))
            self.low, self.high = self.low + span[0], self.high + span[1]

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.key == other.key

    def __add__(self, other: Expr | int) -> Expr:
        terms = dict(self.terms)
        for atoms, factor in expr(other).terms.items():
            terms[atoms] = terms.get(atoms, 0) + factor
        return Expr(terms)

    def __mul__(self, other: Expr | int) -> Expr:
        left, right = self, expr(other)
        if len(left.terms) * len(right.terms) > _MOST_PRODUCT_TERMS:
            left, right = _sealed(left), _sealed(right)
        terms: dict[Monomial, int] = {}
        for these, a in left.terms.items():
            for those, b in right.terms.items():
                atoms = tuple(sorted(these + those, key=lambda atom: atom.key))
                terms[atoms] = terms.get(atoms, 0) + a * b
        return Expr(terms)

    def __neg__(self) -> Expr:
        return self * -1

    def __sub__(self, other: Expr | int) -> Expr:
        return self + expr(other) * -1

    def atoms(self) -> Iterator[Atom]:
        return (atom for atoms in self.terms for atom in atoms)

    def nested_atoms(self) -> Iterator[Atom]:
        """Each once, however many operations share it."""
        seen, pending = set[Atom](), list(self.atoms())
        while pending:
            atom = pending.pop()
            if atom not in seen:
                seen.add(atom)
                pending += (inner for arg in atom.args for inner in arg.atoms())
                yield atom

    @property
    def constant(self) -> int | None:
        return None if self.leaves else self.terms.get((), 0)

    @property
    def atom(self) -> Atom | None:
        """The one atom that this is, if it is no more."""
        only = next(self.atoms(), None)
        return only if only and self.terms == {(only,): 1} else None

    @property
    def lanes(self) -> frozenset[Atom]:
        return frozenset(leaf for leaf in self.leaves if leaf.op == "lane")

    def require_known(self) -> Expr:
        for leaf in sorted(self.leaves, key=lambda leaf: leaf.name):
            if leaf.failure:
                raise leaf.failure
        return self

    def evaluate(self, values: Mapping[Atom, int]) -> int:
        total = 0
        for atoms, factor in self.terms.items():
            for atom in atoms:
                factor *= atom.evaluate(values)
            total += factor
        return total

    def rewrite(self, rule: Callable[[Atom], Expr | None]) -> Expr:
        """Replaces each atom for which `rule` has an answer, outermost first."""
        done: dict[Atom, Expr] = {}

        def of_atom(atom: Atom) -> Expr:
            if atom not in done:
                answer = rule(atom)
                done[atom] = answer or rebuild(atom, tuple(map(of_sum, atom.args)))
            return done[atom]

        def of_sum(whole: Expr) -> Expr:
            total = ZERO
            for atoms, factor in whole.terms.items():
                product = expr(factor)
                for atom in atoms:
                    product *= of_atom(atom)
                total += product
            return total

        return of_sum(self)

    def substitute(self, values: Mapping[Atom, Expr]) -> Expr:
        if self.leaves.isdisjoint(values):
            return self
        return self.rewrite(lambda a: expr(a) if a.leaves.isdisjoint(values) else values.get(a))


def expr(value: Expr | Atom | int) -> Expr:
    if isinstance(value, Atom):
        return expr(int(value.low)) if value.low == value.high else Expr({(value,): 1})
    return value if isinstance(value, Expr) else Expr({(): value})


ZERO, ONE = expr(0), expr(1)


def variable(name: str, low: float = -math.inf, high: float = math.inf) -> Atom:
    return Atom("variable", (), low, high, name)


def lane(dimension: int, extent: int) -> Atom:
    return Atom("lane", (), 0, extent - 1, str(dimension))


def unknown(failure: Error, *depends_on: Expr) -> Expr:
    return expr(Atom("unknown", depends_on, name=str(failure), failure=failure))


def item(name: str, table: Table | tuple[int, ...], index: Expr) -> Expr:
    """Tables are told apart by `name`."""
    if isinstance(table, tuple):
        table = Table(table, min(table), max(table))
    index = clamp(index, len(table.values) - 1)
    if index.constant is not None:
        return expr(int(table.values[index.constant]))
    low, high = table.low, table.high
    if name == _POWERS:  # or a loop that doubles its trips would seem to make 2**62 of them
        low, high = 1 << int(max(index.low, 0)), 1 << int(min(index.high, len(table.values) - 1))
    return expr(Atom("item", (index,), low, high, name, table))


def _sealed(whole: Expr) -> Expr:
    """One atom with the same value, so that a product of long sums stays short."""
    return whole if len(whole.terms) < 2 else expr(Atom("max", (whole, whole)))


def _multiples(whole: Expr, divisor: int) -> tuple[Expr, Expr]:
    """`quotient` and `rest`, where whole = quotient * divisor + rest."""
    terms = whole.terms.items()
    quotient = Expr({atoms: n // divisor for atoms, n in terms if not atoms or n % divisor == 0})
    return quotient, whole - quotient * divisor


def _floor(a: float, b: int) -> float:
    return a if math.isinf(a) else a // b


def fdiv(a: Expr, by: Expr | int) -> Expr:
    """Rounds down. A divisor that is not constant is taken to be positive."""
    b = expr(by)
    divisor = b.constant
    if divisor is None or divisor == 0:
        return expr(Atom("fdiv", (a, maximum(b, ONE)), min(a.low, 0), max(a.high, 0)))
    if divisor < 0:
        return fdiv(-a, -divisor)
    quotient, rest = _multiples(a, divisor)
    low, high = _floor(rest.low, divisor), _floor(rest.high, divisor)
    if low == high:
        return quotient + int(low)
    return quotient + expr(Atom("fdiv", (rest, b), low, high))


def mod(a: Expr, by: Expr | int) -> Expr:
    b = expr(by)
    divisor = b.constant
    if divisor is None or divisor <= 0:
        return expr(Atom("mod", (a, maximum(b, ONE)), 0, max(b.high - 1, 0)))
    rest = _multiples(a, divisor)[1]
    turns = _floor(rest.low, divisor)
    if turns == _floor(rest.high, divisor):
        return rest - int(turns) * divisor
    return expr(Atom("mod", (rest, b), 0, divisor - math.gcd(divisor, *rest.terms.values())))


def cdiv(a: Expr, by: Expr | int) -> Expr:
    return fdiv(a + by - 1, by)


def _rounds_up(a: Expr, b: Expr) -> Expr:
    """1 where C's quotient is above the floor. Along lanes it is one atom, which can be dropped."""
    if a.low >= 0:
        return ZERO
    if a.lanes:
        return expr(Atom("rounds_up", (a, b), 0, 1))
    return both(less(a, 0), negate(equal(mod(a, b), 0)))


def truncated_div(a: Expr, b: Expr) -> Expr:
    """As C divides."""
    if a.low >= 0 or a.lanes:
        return fdiv(a, b) + _rounds_up(a, b)
    return select(less(a, 0), -fdiv(-a, b), fdiv(a, b))


def truncated_mod(a: Expr, b: Expr) -> Expr:
    if a.low >= 0 or a.lanes:
        return mod(a, b) - b * _rounds_up(a, b)
    return select(less(a, 0), -mod(-a, b), mod(a, b))


def wrapped(a: Expr, bits: int, signed: bool) -> Expr:
    """As an integer of that width holds it."""
    half = signed << (bits - 1)
    return mod(a + half, 1 << bits) - half


def minimum(a: Expr, b: Expr) -> Expr:
    gap = a - b
    if gap.high <= 0 or gap.low >= 0:
        return a if gap.high <= 0 else b
    return expr(Atom("min", (a, b), min(a.low, b.low), min(a.high, b.high)))


def maximum(a: Expr, b: Expr) -> Expr:
    gap = a - b
    if gap.high <= 0 or gap.low >= 0:
        return b if gap.high <= 0 else a
    return expr(Atom("max", (a, b), max(a.low, b.low), max(a.high, b.high)))


def clamp(a: Expr, most: int) -> Expr:
    return minimum(maximum(a, ZERO), expr(most))


def less(a: Expr, b: Expr | int) -> Expr:
    gap = a - b
    if gap.high < 0 or gap.low >= 0:
        return expr(int(gap.high < 0))
    rest = gap.terms.get((), 0)
    quotient = (gap - rest).atom
    if quotient and quotient.op == "fdiv" and (quotient.args[1].constant or 0) > 0:
        return less(quotient.args[0], quotient.args[1] * -rest)  # a bound on a flat index's row
    return expr(Atom("negative", (gap,), 0, 1))


def equal(a: Expr, b: Expr | int) -> Expr:
    gap = a - b
    if gap.constant is not None or gap.low > 0 or gap.high < 0:
        return expr(int(gap == ZERO))
    test = gap.atom
    if test and test.op == "negative":
        return less(-test.args[0], 1)
    if test and test.op == "zero" and test.args[0].low >= 0 and test.args[0].high <= 1:
        return test.args[0]
    return expr(Atom("zero", (gap,), 0, 1))


def negate(condition: Expr) -> Expr:
    return equal(condition, 0)


COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "eq": equal,
    "ne": lambda a, b: negate(equal(a, b)),
    "lt": less,
    "le": lambda a, b: less(a, b + 1),
    "gt": lambda a, b: less(b, a),
    "ge": lambda a, b: less(b, a + 1),
}


def conjuncts(condition: Expr) -> tuple[Expr, ...]:
    whole = condition.atom
    return whole.args if whole and whole.op == "all" else () if condition == ONE else (condition,)


def both(*conditions: Expr) -> Expr:
    parts = list(dict.fromkeys(part for each in conditions for part in conjuncts(each)))
    if ZERO in parts or len(parts) < 2:
        return ZERO if ZERO in parts else parts[0] if parts else ONE
    return expr(Atom("all", tuple(parts), 0, 1))


def either(a: Expr, b: Expr) -> Expr:
    return negate(both(negate(a), negate(b)))


def select(condition: Expr, a: Expr, b: Expr) -> Expr:
    if condition.constant is not None or a == b:
        return a if condition.constant else b
    # What both sides share stays outside, where strides and steps can be read off it.
    common = Expr({atoms: n for atoms, n in a.terms.items() if b.terms.get(atoms) == n})
    a, b = a - common, b - common
    return common + expr(Atom("select", (condition, a, b), min(a.low, b.low), max(a.high, b.high)))


def bitwise(op: str, a: Expr, b: Expr) -> Expr:
    if a.constant is not None and b.constant is not None:
        return expr(_EVALUATE[op](a.constant, b.constant))
    for value, mask in (a, b.constant), (b, a.constant):
        if op == "&" and mask is not None and mask >= 0 and mask & (mask + 1) == 0:
            return mod(value, mask + 1)
    if min(a.low, b.low) < 0:
        return expr(Atom(op, (a, b)))
    return expr(Atom(op, (a, b), 0, a.high + b.high))


def shift(a: Expr, bits: Expr, left: bool) -> Expr:
    power = item(_POWERS, tuple(1 << n for n in range(63)), bits)
    return a * power if left else fdiv(a, power)


_BUILD: dict[str, Callable[..., Expr]] = {
    "fdiv": fdiv,
    "mod": mod,
    "rounds_up": _rounds_up,
    "min": minimum,
    "max": maximum,
    "negative": lambda a: less(a, 0),
    "zero": negate,
    "all": both,
    "select": select,
}


def rebuild(atom: Atom, args: tuple[Expr, ...]) -> Expr:
    if args == atom.args:
        return expr(atom)
    if atom.failure:
        return unknown(atom.failure, *args)
    if atom.table:
        return item(atom.name, atom.table, *args)
    return _BUILD[atom.op](*args) if atom.op in _BUILD else bitwise(atom.op, *args)
