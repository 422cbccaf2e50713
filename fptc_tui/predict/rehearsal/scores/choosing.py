"""What the rewritten code of a gate calls. It gives a good model's result where the scores are not real."""

import ast
import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any

from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.scores.gates import GateFacts, Span, span_of
from fptc_tui.tree import line_name
from fptc_tui.warning import CodedWarning

_TURNS_WITH_NO_LIMIT = 3
_MOST_TURNS = 50  # of a loop whose limit is only a test, which may never be met
_LONGEST_TABLE = 10_000  # of scores
_GATE = CodedWarning(
    "quality-gate",
    "The code decides by a score at {}, which a rehearsal cannot give. This is the time if the model "
    "is good, and the interval covers the other case.",
)
_MAYBE = CodedWarning(
    "quality-gate",
    "The code decides at {} by what may be a stand-in's score. The interval covers both cases.",
)
_LOOP = CodedWarning(
    "chosen-by-score",
    "The loop at {} ends by the score at {}, which a rehearsal cannot give. It is priced to its limit, "
    "and the interval reaches down to its first turn.",
)
_UNBOUNDED = CodedWarning(
    "unbounded", "The loop at {} has no limit, and ends by the score at {}, which a rehearsal cannot give."
)


def _is_score(value: Any) -> bool:
    """Say whether it is a number with a fraction, or a short table of them. A count is no score."""
    if isinstance(value, float):
        return True
    is_table = hasattr(value, "shape") and len(value.shape) < 2 and sum(value.shape) < _LONGEST_TABLE
    return (
        is_table and not isinstance(value, Integral) and "float" in str(getattr(value, "dtype", "")).lower()
    )


class Gate:
    def __init__(self, facts: GateFacts) -> None:
        self._facts, self._turns, self._stand_ins = facts, 0, 0

    def _goes_on(self, context: TraceContext) -> bool:
        """Say whether the loop that this gate may end gets another turn."""
        facts, length = self._facts, next(reversed(context.loop_lengths), None)
        assert facts.loop
        self._turns += 1
        most = length or (_MOST_TURNS if facts.has_limit else _TURNS_WITH_NO_LIMIT)
        places = line_name(facts.loop), line_name(facts.place)
        if self._turns >= most and not length:
            context.complete = False
            context.warn(_UNBOUNDED.format(*places))
        elif facts.has_limit:
            context.warn(_LOOP.format(*places))
        if facts.has_rival:
            return bool(length) or self._turns < most
        self._turns %= most  # so that the last turn reaches the goal, as the code that follows may need
        return self._turns > 0

    def _result(self, context: TraceContext, found: bool) -> bool:
        facts = self._facts
        if facts.loop and not facts.must_pass:
            before, self._stand_ins = self._stand_ins, context.stand_ins
            if before == context.stand_ins:  # its turns are real or sampled, and either way rightly priced
                return found
            context.note_gate(facts)
            return facts.if_good == (self._goes_on(context) == facts.has_rival)
        if not facts.decides and (facts.has_rival or found == facts.if_good):
            return found
        context.warn(_GATE.format(line_name(facts.place)))
        if facts.decides:
            context.note_gate(facts)
        return facts.if_good != (context.scores_poorly and bool(facts.training) and not facts.must_pass)

    def _either(self, context: TraceContext, found: bool) -> bool:
        """Decide a comparison of which nothing says which side is the good one."""
        facts = self._facts
        if facts.must_pass and found == facts.if_good:
            return found
        context.warn((_GATE if facts.must_pass else _MAYBE).format(line_name(facts.place)))
        context.note_gate(facts)
        return facts.if_good if facts.must_pass else found != context.scores_poorly

    @hidden
    def compare(self, comparison: Callable[..., Any], *operands: Any) -> Any:
        found, context = comparison(*operands), TraceContext.here()
        if not context or context.is_whole:
            return found
        if self._facts.operand is None:
            is_rough = (context.stand_ins and context.predictions) or (
                context.cuts and not context.loop_lengths
            )
            is_doubtful = is_rough and any(map(_is_score, operands))
            return (
                self._either(context, bool(found))
                if is_doubtful and not getattr(found, "shape", None)
                else found
            )
        if not _is_score(operands[self._facts.operand]):
            return found
        if not getattr(found, "shape", None):
            return self._result(context, bool(found))
        # A filter of candidates by their scores must leave some. If it does, the code's own pick stands.
        if self._facts.has_rival or ((found == self._facts.if_good).any() and not self._facts.decides):
            return found
        return (
            operator.or_ if (result := self._result(context, not self._facts.if_good)) else operator.and_
        )(found, result)


class GateRewriter(ast.NodeTransformer):
    """Turns `score > 0.9` into `gate.compare(lambda a, b: a > b, score, 0.9)`."""

    def __init__(self, gates: dict[Span, GateFacts], register: Callable[[Gate], str]) -> None:
        """`register` returns the source by which the code finds a gate."""
        self._names = {span: register(Gate(facts)) for span, facts in gates.items()}

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if not (name := self._names.get(span_of(node))):
            return node
        operands = [node.left, *node.comparators]
        names = [f"_{position}" for position in range(len(operands))]
        first, *others = (ast.Name(each, ast.Load()) for each in names)
        test = ast.unparse(ast.Compare(first, node.ops, [*others]))
        source = f"{name}.compare(lambda {', '.join(names)}: {test})"
        call: Any = ast.parse(source, mode="eval").body
        for each in ast.walk(call):
            ast.copy_location(each, node)
        call.args += operands
        return call
