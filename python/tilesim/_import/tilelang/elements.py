"""Parallel loops and threads' own code: a nest of loops is one tile, with a lane for each loop."""

import math
from typing import Any

from ..arrays import Points, every_value
from ..program import Access, Box, Node, depends_on_reals, transfer
from ..symbols import ONE, ZERO, Expr, both, cdiv, expr, lane, less, mod, negate, select
from .arithmetic import Arithmetic
from .intrinsics import Intrinsics, is_elementwise, is_remark
from .lanes import in_pieces
from .scope import Region, Scope
from .threads import is_thread, threads_in
from .tir import (
    CONTAINERS,
    call_name,
    is_global,
    is_parallel,
    is_real,
    kind_of,
    loads_in,
    nodes_in,
    statements_in,
    stored_as,
    variables_in,
)

_MOST_COUNTED = 1 << 20


def _cuts(loop: Any) -> list[int]:
    """TileLang fuses a parallel nest into one loop, and divides its variable back apart."""
    if not loop.loop_var.name.endswith("_fused"):
        return []
    divisions = [node for node in nodes_in(loop.body) if kind_of(node) == "FloorDiv"]
    own = [node.b for node in divisions if variables_in(node.a) == [loop.loop_var]]
    return list({int(divisor) for divisor in own if kind_of(divisor) == "IntImm"})


def _share_of(condition: Expr) -> float | None:
    """Of its variables' values, those for which it holds. None if they are too many to count."""
    if condition.constant is not None:
        return float(condition.constant)
    if math.prod(each.high - each.low + 1 for each in condition.leaves) > _MOST_COUNTED:
        return None
    return float(Points(every_value(condition.leaves)).of(condition).mean())


def enter_lanes(scope: Scope, loop: Any) -> Expr:
    """Makes a loop's iterations lanes of the scope. Returns which of their values it runs."""
    step = ONE if loop.step is None else scope.number(loop.step)
    trips = cdiv(scope.number(loop.extent), step)
    extent, index = max(scope.size(trips), 1), ZERO
    for stride in [*sorted(_cuts(loop), reverse=True), 1]:
        if stride == 1 or (stride < extent and extent % stride == 0):
            index += expr(lane(len(scope.shape), extent // stride)) * stride
            scope.shape, extent = (*scope.shape, extent // stride), stride
    scope.values[loop.loop_var] = scope.number(loop.min) + index * step
    scope.mask = both(scope.mask, less(index, trips))
    return less(index, trips)


def load_into(scope: Scope, access: Access, box: Box, queue: str = "blocking") -> Node:
    """Like cp.async, a plain load holds its warps only when its result is needed."""
    node = transfer("load", "cp_async" if access.offset.lanes else "direct", access)
    node.writes, node.queue = [box], queue if box.buffer.space == "shared" else ""
    return scope.add(node)


def fetch(scope: Scope, steering: Any) -> None:
    """The loads of a condition or of a trip count."""
    for load in loads_in(steering):
        if is_global(load.buffer):
            access = scope.access(load.buffer, scope.indices(load), ONE, scope.shape)
            access = scope.by_threads(access)
            # A pass copies a condition onto each statement under it, but it is loaded once.
            nodes = [step for step in scope.body if isinstance(step, Node)]
            if not any((node.group, node.access) == (scope.group, access) for node in nodes):
                scope.add(transfer("load", "direct", access))


class Elements(Arithmetic):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope.inner())
        self.intrinsics = Intrinsics(self)
        self.stores: list[Node] = []
        self._queue = "blocking"
        self._guard = ONE  # the conditions within the nest
        self._counted = ONE  # the bounds of the loops around, as far as `share` has them
        self._is_alone = not scope.shape  # each thread runs all of it

    def run(self, statement: Any) -> None:
        scope, node = self.scope, self.node
        stores = (each for each in nodes_in(statement) if kind_of(each) == "BufferStore")
        for buffer in (store.buffer for store in stores if store.buffer.scope() == "local.var"):
            self.bound[buffer.data] = frozenset()
        self._statement(statement)
        for early in self.intrinsics.loads():
            scope.add(early)
        on_chip = any(box.buffer.space != "registers" for box in node.reads + node.writes)
        if node.work or on_chip:
            node.op, node.tile = "vector" if node.work else "copy", node.tile or (1,)
            scope.add(node)
        for late in self.intrinsics.products():
            scope.add(late)
        for store in self.stores:
            store.reads = [box for box in node.reads if box.buffer.space == "registers"]
            scope.add(store)

    def _statement(self, statement: Any) -> None:
        scope, kind = self.scope, kind_of(statement)
        scope.source = scope.sources.of(statement)
        if kind == "For":
            self._loop(statement)
        elif kind == "IfThenElse":
            self.count(statement.condition)
            test, outer = scope.number(statement.condition), (scope.mask, self._guard)
            for branch, mask in zip(statements_in(statement), (test, negate(test)), strict=False):
                scope.mask, self._guard = both(outer[0], mask), both(outer[1], mask)
                self._statement(branch)
            scope.mask, self._guard = outer
        elif kind == "Bind":
            self._bind(statement.var, statement.value)
        elif kind == "BufferStore":
            self._assign(statement)
        elif kind == "Evaluate" and is_elementwise(statement.value):
            if not is_remark(statement.value):
                self.count(statement.value)
        elif kind in CONTAINERS:
            if kind == "SBlock":
                scope.start_counters(statement)
            for inner in statements_in(statement):
                self._statement(inner)
        elif kind != "AssertStmt":
            raise scope.source.unsupported(f"'{kind}' is not understood among elementwise work")

    def _loop(self, loop: Any) -> None:
        scope, lanes = self.scope, self.all_lanes
        outer = scope.shape, scope.mask, self.serial, self.share, self._is_alone
        if any("async" in key for key in dict(loop.annotations)):
            self._queue = "cp_async"
        runs, counted = enter_lanes(scope, loop), self._counted
        if is_parallel(loop):
            self._is_alone = False
        else:
            self.serial |= self.all_lanes - lanes
        if runs.lanes:
            self._narrow(runs)
        counters = scope.flow.counters_set(loop)
        scope.forget(counters)
        self._statement(loop.body)
        scope.forget(counters)
        scope.shape, scope.mask, self.serial, self.share, self._is_alone = outer
        self._counted = counted

    def _narrow(self, runs: Expr) -> None:
        """Bounds that follow the same outer index are counted together, where that is cheap."""
        together = both(self._counted, runs)
        if (share := _share_of(together)) is not None:
            self.share *= share / (_share_of(self._counted) or 1)
            self._counted = together
        elif (share := _share_of(runs)) is not None:
            self.share *= share

    def _bind(self, variable: Any, value: Any) -> None:
        lanes = self.lanes(value)
        if is_real(value):
            self.count(value)
            self.scope.values[variable] = sum(map(expr, lanes), ZERO)
        elif variable in self.scope.flow.steering or not loads_in(value):
            self.fetch_indices(value)
            self.scope.bind(variable, value)
        else:
            self.count(value)
            self.scope.bind(variable, value)
        if is_real(value) or loads_in(value):
            self.bound[variable] = lanes

    def _assign(self, store: Any) -> None:
        scope, buffer, value = self.scope, store.buffer, store.value
        number = scope.number(value) if scope.flow.steers(buffer) else None
        if number and scope.flow.is_counter(buffer):
            self.fetch_indices(value)  # a counter costs no more than a loop's own
            earlier = scope.values.get(buffer.data, number)
            scope.values[buffer.data] = select(self._guard, number, earlier)
            return
        if kind_of(value) == "BufferLoad" and is_global(value.buffer) and not is_global(buffer):
            self.copy(value, store, self._queue)
        else:
            self.count(value)
            self.write(store)
        if number:
            scope.remember(buffer, scope.indices(store), number)

    def name_after(self, buffer: Any, extent: int = 1) -> None:
        tile = self.scope.shape + (extent,) * (extent > 1)
        tile = (len(self.scope.threads), *tile) if self._is_alone else tile
        if math.prod(tile) >= math.prod(self.node.tile):
            self.node.tile, self.node.name = tile, f"compute_{buffer.name}"

    def copy(self, source: Any, target: Any, queue: str, extent: int = 1) -> None:
        """From global memory straight to a buffer. Both ends are TIR's loads or stores."""
        scope, at = self.scope, self.scope.indices(target)
        self.fetch_indices(*target.indices)
        access = self._access(source, extent)
        tile = scope.by_threads(access)
        load = load_into(scope, tile, self.box(target), queue)
        moving = [index.lanes for index in at if index.lanes]
        plain = tile is access and not any(map(threads_in, at))
        sides = [
            int(next(iter(each)).name) if plain and len(each) == 1 else None for each in moving
        ]
        load.lanes = sides

    def write(self, target: Any, extent: int = 1, atomic: bool = False) -> None:
        self.name_after(target.buffer, extent)
        if not is_global(target.buffer):
            self.fetch_indices(*target.indices)
            self.node.writes.append(self.box(target))
            self.seen.clear()  # the same expression may now have another value
            return
        tile = self.scope.by_threads(self._access(target, extent), atomic and self._is_alone)
        for piece in in_pieces(tile):
            self.stores.append(transfer("store", "direct", piece))
            self.stores[-1].attributes["atomic"] = "true" if atomic else ""

    def load(self, load: Any, extent: int = 1) -> None:
        scope = self.scope
        if is_global(load.buffer):
            name, dtype = f"{load.buffer.name}_tile", stored_as(load.buffer.dtype)
            box = Box.whole(scope.program.buffer(name, "registers", dtype, [1]))
            load_into(scope, scope.by_threads(self._access(load, extent)), box)
        else:
            self.fetch_indices(*load.indices)
            box = self.box(load)
        self.node.reads.append(box)

    def through_pointers(self, call: Any) -> bool:
        return self.intrinsics.run(call)

    def box(self, element: Any) -> Box:
        at = self.scope.indices(element)
        extent = tuple(expr(2) if index.lanes else ONE for index in at)
        return self.scope.box(Region(element.buffer, tuple(at), extent))

    def _access(self, element: Any, extent: int) -> Access:
        """Of `extent` elements in a row, from the one that is named."""
        scope = self.scope
        self.fetch_indices(*element.indices)
        ramps = [int(index.lanes) for index in element.indices if kind_of(index) == "Ramp"]
        shape = (*scope.shape, *(ramps[:1] or [extent] * (extent > 1)))
        at = list(map(self._followed, scope.indices(element), element.buffer.shape))
        if extent > 1 and not ramps:
            at[-1] += expr(lane(len(scope.shape), extent))
        return scope.access(element.buffer, at, scope.mask, shape)

    def _followed(self, index: Expr, size: Any) -> Expr:
        """No hint can give each element's place, where the kernel computes it from its data."""
        scope = self.scope
        if not index.lanes or not depends_on_reals(index):
            return index
        scope.warn("these addresses depend on computed data, and are taken to follow one another")
        counters = [turn.counter for turn in scope.turns if not math.isinf(turn.counter.high)]
        lanes = sorted(index.lanes, key=lambda along: (is_thread(along), along.name))
        place = ZERO
        for each in *scope.program.grid, *counters, *lanes:
            place = place * int(each.high - each.low + 1) + expr(each) - int(each.low)
        return mod(place, scope.number(size))

    def fetch_indices(self, *indices: Any) -> None:
        """Arithmetic on indices is part of an access's price, but what it loads is not."""
        for index in indices:
            nodes = nodes_in(index)
            atomics = [node for node in nodes if call_name(node).startswith("atomic_")]
            for node in atomics or loads_in(index):
                self.count(node)
