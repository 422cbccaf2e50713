"""What the source of a loop says of it. Rehearsal and watching both name a loop by this."""

import ast
import re
from collections.abc import Iterator

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Loop = ast.For | ast.While | Comprehension
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
CLOCKS = {"time", "perf_counter", "monotonic", "now", "utcnow", "default_timer"}
CLOCKS |= {"time_ns", "perf_counter_ns", "monotonic_ns"}
_TRAINING = re.compile(r"(partial_)?fit(_.*)?|backward|cross_val.*|optimize|.*train(_.*)?|learn(_.*)?")
ALIKE_UNITS = "epoch", "step", "batch"  # whose turns do the same work
_WRAPPERS = {"enumerate", "tqdm", "zip", "sorted", "list", "reversed", "track", "iter", "islice"}
_NAMELESS = {"idx", "index", "num", "count", "data", "item", "key", "name", "value", "inputs", "args"}
_USUAL_UNITS = {  # by the end of a name
    "epochs?|^ep": "epoch",
    "loaders?|batch(es)?|chunks?|batch_size|(^|_)dl": "batch",
    "folds?": "fold",
    "steps?|(^|_)(it|iters?|iterations?)": "step",
}


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """Walk nodes, without the functions and classes that they only define."""
    for node in roots:
        yield node
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            yield from own_nodes(*ast.iter_child_nodes(node))


def calls_in(*roots: ast.AST) -> set[str]:
    return {called_name(node) for node in own_nodes(*roots) if isinstance(node, ast.Call)}


def is_training(function: str) -> bool:
    return bool(_TRAINING.fullmatch(function)) and function != "train_test_split"


def trains_by_name(*roots: ast.AST) -> bool:
    return any(map(is_training, calls_in(*roots)))


def dotted(node: ast.AST) -> str | None:
    """Spell a variable or a chain of its attributes."""
    if isinstance(node, ast.Attribute):
        return (outer := dotted(node.value)) and f"{outer}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def header_of(loop: Loop) -> tuple[ast.expr, ast.expr] | None:
    """Return its target and what it iterates over, or None for a `while`."""
    if isinstance(loop, ast.While):
        return None
    head = loop if isinstance(loop, ast.For) else loop.generators[0]
    return head.target, head.iter


def unwrapped(target: ast.expr, items: ast.expr) -> tuple[ast.expr, ast.expr, ast.Call | None]:
    """See through `enumerate`, `zip` and their like. Also return the `enumerate` whose index is the first."""
    counting = None
    while isinstance(items, ast.Call) and items.args and (name := called_name(items)) in _WRAPPERS:
        if name in ("enumerate", "zip") and isinstance(target, ast.Tuple) and len(target.elts) > 1:
            counting = counting or (items if name == "enumerate" else None)
            target = target.elts[name == "enumerate"]
        items = items.args[0]
    return target, items, counting


def _words(node: ast.AST) -> list[str]:
    names = (getattr(each, "id", None) or getattr(each, "attr", "") for each in own_nodes(node))
    return [name.lower() for name in names if name]


def _usual(words: list[str]) -> str | None:
    found = (unit for word in words for key, unit in _USUAL_UNITS.items() if re.search(f"({key})$", word))
    return next(found, None)


def unit_of(loop: Loop) -> str:
    """Name one turn, as in "epoch 3 of 30"."""
    if not (header := header_of(loop)):
        assert isinstance(loop, ast.While)
        counters = (each.target for each in loop.body if isinstance(each, ast.AugAssign))
        return _usual([word for node in (loop.test, *counters) for word in _words(node)]) or "turn"
    target, items, _ = unwrapped(*header)
    first = next(iter(_words(target)), "").strip("_")
    first = re.sub(r"_(id|idx|index|no|num|name|key)$", "", first)
    if isinstance(items, ast.Call) and called_name(items) == "split" and isinstance(target, ast.Tuple):
        return "fold"
    is_range = isinstance(items, ast.Call) and called_name(items) in ("range", "trange")
    sources = _words(items)[::-1] if is_range else _words(getattr(items, "func", items))
    if _usual(sources) == "batch" or (is_range and len(getattr(items, "args", ())) == 3 and len(sources) > 2):
        return "batch" if _usual([first]) in (None, "batch") or not is_range else _usual([first]) or first
    if len(first) > 2 and first not in _NAMELESS and not (is_range and first in ("start", "offset")):
        return (_usual([first]) if is_range or "_" not in first else None) or first.replace("_", " ")
    return _usual([first, *sources]) or ("group" if "groupby" in sources else "turn")
