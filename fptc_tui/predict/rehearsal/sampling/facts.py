"""What the rewriting has found out about a loop, for when it runs."""

from dataclasses import dataclass, field

from fptc_tui.tree import Place


@dataclass(frozen=True)
class BranchFacts:
    """Statements behind a test of the loop's counters, such as `step % 100 == 0`."""

    name: str
    place: Place
    needs_its_turn: bool  # it uses what the same turn has computed, as an optimizer's step does


@dataclass(eq=False)
class LoopFacts:
    name: str
    place: Place
    outer: "LoopFacts | None" = None  # the loop around it, if that one's skipped turns still step through it
    has_counter_limit: bool = False
    has_time_limit: bool = False
    may_end_early: bool = False  # by what it computes
    waits_for_a_score: bool = False  # and not for a count that a called function keeps
    patience: str | None = None  # the source of its fewest turns
    updates_state: bool = False  # and does nothing else
    fills_a_table: bool = False  # at places that only a real turn knows
    writes_files: bool = False  # one for each turn
    draws_batches: bool = False  # at random or from a stream, for a count of turns that is not the data's
    disables_gradients: bool = False
    needs_items: bool = False  # in its skipped turns
    has_inner_steps: bool = False  # it is the `outer` of another
    rebound: set[str] = field(default_factory=set)  # the variables that its turns set
    carried: set[str] = field(default_factory=set)  # those that they set from their old values
    branches: list[BranchFacts] = field(default_factory=list)
