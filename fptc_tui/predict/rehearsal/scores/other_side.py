"""Whether the gates that a rehearsal has passed leave training that only a poor model would reach."""

from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.tree import Place


def gate_before_unseen_training(context: TraceContext) -> Place | None:
    """Return the first gate that decides on a training that has not run."""
    for gate in context.gates:
        if not (gate.must_pass or gate.loop) and not all(
            any((file, line) in context.lines_run for line in lines) for file, lines in gate.training
        ):
            return gate.place
    return None
