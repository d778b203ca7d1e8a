"""Looking at TIR's nodes."""

from dataclasses import dataclass
from typing import Any

from tilelang import tvm

# Statements that do nothing but hold others, or declare a buffer.
CONTAINERS = ("SeqStmt", "SBlock", "SBlockRealize", "AttrStmt", "AllocBuffer", "DeclBuffer")
EXITS = {
    "loop_break": "break",
    "break_loop": "break",
    "continue_loop": "continue",
    "thread_return": "return",
    "ret": "return",
}
_REALS = {16: "float16", 32: "float32", 64: "float64"}


def kind_of(node: Any) -> str:
    return type(node).__name__


def call_name(node: Any) -> str:
    """Without its namespace; "" for what is no call."""
    return str(node.op.name).rsplit(".", 1)[-1] if kind_of(node) == "Call" else ""


def is_tile_operation(node: Any) -> bool:
    return kind_of(node) == "Call" and str(node.op.name).startswith("tl.tileop.")


def is_parallel(node: Any) -> bool:
    return kind_of(node) == "For" and node.kind == tvm.tirx.ForKind.PARALLEL


def is_real(node: Any) -> bool:
    return "float" in str(node.dtype)


def is_global(buffer: Any) -> bool:
    return bool(buffer.scope() == "global")


def nodes_in(root: Any) -> list[Any]:
    found: list[Any] = []
    tvm.tirx.stmt_functor.post_order_visit(root, found.append)
    return found


def variables_in(root: Any) -> list[Any]:
    return [node for node in nodes_in(root) if kind_of(node) in ("Var", "SizeVar")]


def statements_in(statement: Any) -> list[Any]:
    """One level down."""
    if kind_of(statement) == "SeqStmt":
        return list(statement.seq)
    parts = (getattr(statement, name, None) for name in ("block", "body", "then_case", "else_case"))
    return [part for part in parts if part is not None]


def operands_of(expression: Any) -> list[Any]:
    kind = kind_of(expression)
    if kind in ("Call", "BufferLoad"):
        return list(expression.args if kind == "Call" else expression.indices)
    if kind in ("Cast", "Broadcast"):
        return [expression.value]
    names = ("a", "b", "condition", "true_value", "false_value", "base")
    own = [getattr(expression, name) for name in names if hasattr(expression, name)]
    return list(expression.vectors) if kind == "Shuffle" else own


def loads_in(root: Any) -> list[Any]:
    return [node for node in nodes_in(root) if kind_of(node) == "BufferLoad"]


def calls_in(root: Any) -> list[Any]:
    return [node for node in nodes_in(root) if kind_of(node) == "Call"]


def is_paired(root: Any) -> bool:
    """Whether it has a product that two CTAs share."""
    return any(call.annotations.get("use_2cta") for call in calls_in(root))


def touches_global(root: Any) -> bool:
    accesses = (node for node in nodes_in(root) if kind_of(node) in ("BufferLoad", "BufferStore"))
    return any(is_global(node.buffer) for node in accesses)


def is_private(buffer: Any) -> bool:
    """Whether each thread has one of its own."""
    return str(buffer.scope()) in ("local", "local.var")


def bits_in(dtype: Any) -> int:
    own = tvm.DataType(dtype)
    return 8 if str(dtype) == "bool" else int(own.bits * own.lanes)


def packing_of(dtype: Any, stored_bits: int) -> int:
    """Its elements in each of torch's, which packs those of under a byte along the last axis."""
    return max(stored_bits // bits_in(dtype), 1) if bits_in(dtype) < 8 else 1


def stored_as(dtype: Any) -> str:
    """A dtype that tilesim knows, of the same size, and of the same kind where there is one."""
    bits, name = bits_in(dtype), str(dtype)
    if name in ("bool", "bfloat16") or bits <= 4:
        return name if name in ("bool", "bfloat16") else "float4_e2m1fn"
    if "float" in name and bits <= 64:
        return _REALS.get(bits, "float8_e4m3fn")
    return f"int{min(bits, 64)}"


@dataclass(frozen=True)
class Pointer:
    """To `extent` elements, from the one that `first` loads."""

    first: Any
    extent: Any = 1
    reads: bool = True
    writes: bool = True


def pointer_of(node: Any) -> Pointer | None:
    if call_name(node) == "access_ptr":
        return Pointer(node.args[0], node.args[1], *(bool(int(node.args[2]) & n) for n in (1, 2)))
    if call_name(node) == "address_of" or kind_of(node) == "BufferLoad":
        return Pointer(loads_in(node)[-1])
    return None
