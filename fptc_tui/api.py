"""`estimate`, `plan` and `rehearse`, as Python calls them."""

import inspect
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fptc_store import Store
from fptc_tui.arguments import Duration, count_in, effort_in, scale_in, seconds_in
from fptc_tui.errors import InputError
from fptc_tui.measure.host import other_host
from fptc_tui.predict.answering import answer
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.placed import Placed
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.methods.choice import Question, most_labels
from fptc_tui.predict.methods.history import describe, job_of
from fptc_tui.predict.options import MOST_CORES, MOST_ROWS
from fptc_tui.predict.outcomes import host_correction
from fptc_tui.predict.planning import Plan, make_plan, plan_with_options
from fptc_tui.predict.recording import last_estimates
from fptc_tui.predict.rehearsing import Rehearsal
from fptc_tui.sandbox.protection import network_of
from fptc_tui.service.models import with_host_warnings
from fptc_tui.service.partitions import placed
from fptc_tui.slurm import remote
from fptc_tui.slurm.placement import Placement

Folder = str | os.PathLike[str] | None
Found = TypeVar("Found")
_COPIES_ON_A_NODE = 6  # of the data: sent, loaded, and in the probe


@dataclass(frozen=True)
class _Where:
    cores: int | None
    host: str | None
    partition: str | None


def _question(
    fit: tuple[Any, Any, Any, Any],
    budget: Duration | None,
    method: str,
    name: str | None,
    folder: Folder,
    where: _Where,
) -> Question:
    start, store = time.monotonic(), Store(folder)
    seconds = None if budget is None else seconds_in(budget, "budget")
    cores = None if where.cores is None else count_in(where.cores, "cores", MOST_CORES)
    if not all(each is None or isinstance(each, str) for each in (where.host, where.partition)):
        raise InputError("A host or a partition is given by its name, as text.")
    if where.host is not None and where.partition is not None:
        raise InputError("Give a host or a partition, not both.")
    host = other_host(store, where.host)
    return Question(measure(*fit, most_labels(seconds)), store, method, seconds, name, host, start, cores)


def _on_a_node(
    question: Question, partition: str, solve: Callable[[Question], Found]
) -> tuple[Found, Placed]:
    """Return what `solve` finds there, and where that was."""

    def call(site: remote.RemoteSite) -> Found:
        budget, start = question.budget or site.seconds, time.monotonic()
        free = site.node.memory_bytes
        return solve(replace(question, budget=budget, start=start, free_bytes=free, is_allocated=True))

    memory = _COPIES_ON_A_NODE * question.spec.shape.bytes
    call_on_node = remote.RemoteCall(call, question.cores, memory, question.budget, shares_imports=True)
    done = remote.run_one(question.store, call_on_node, placement := Placement(partition))
    return done.value, placed(done, placement)


def estimate(
    model: Any,
    X: Any,
    y: Any = None,
    budget: Duration | None = None,
    *,
    fit_params: Mapping[str, Any] | None = None,
    rows: int | None = None,
    effort: float | str | None = None,
    cores: int | None = None,
    host: str | None = None,
    partition: str | None = None,
    method: str = "auto",
    name: str | None = None,
    store: Folder = None,
) -> Estimate:
    """Predict how long `model.fit(X, y, **fit_params)` will take on this machine.

    `effort` is the share of the predicted time to spend, and `budget` is a hard limit, from the call.
    `rows` asks about the same data, grown or cut to that many.
    `cores` answers for that many, `host` for a calibrated host, and `partition` by a probe on one of its
    nodes. `name` picks the history of one tracked job. The model, the data, the global random state and
    the user's files are left as they are.
    """
    rows = None if rows is None else count_in(rows, "rows", MOST_ROWS)
    question = _question(
        (model, X, y, fit_params), budget, method, name, store, _Where(cores, host, partition)
    )
    question = replace(question, effort=effort_in(effort))
    if partition is not None:
        found, where = _on_a_node(question, partition, lambda asked: answer(asked, rows).estimate(rows))
        return where.applied_to(found, question.cores).for_the_user()
    found = answer(question, rows).estimate(rows)
    if found.complete and not (question.cores or question.host):  # `track` is about this machine
        last_estimates[job_of(*describe(model), question.spec.shape)] = found
    return with_host_warnings(found, question.store).for_the_user()


def plan(
    model: Any,
    X: Any,
    y: Any = None,
    deadline: Duration | None = None,
    vary: str = "rows",
    *,
    options: bool = False,
    scoring: str | Callable[..., float] | None = None,
    cv: Any = None,
    budget: Duration | None = None,
    fit_params: Mapping[str, Any] | None = None,
    cores: int | None = None,
    host: str | None = None,
    partition: str | None = None,
    method: str = "auto",
    name: str | None = None,
    store: Folder = None,
) -> Plan:
    """Find the most `rows`, `trees` or `iterations` whose upper bound meets the deadline.

    With `options`, the plan also lists the other ways to meet it, each with its time and its expected score.
    `scoring` names their metric as in scikit-learn. They are scored on the last split of `cv`, or else on
    rows that are held out at random.
    """
    seconds = seconds_in(deadline, "deadline")
    if not options and (scoring is not None or cv is not None):
        raise InputError("scoring and cv are for the options. Pass options=True.")

    def solve(asked: Question) -> Plan:
        return (
            plan_with_options(asked, seconds, vary, scoring, cv)
            if options
            else make_plan(asked, seconds, vary)
        )

    question = _question(
        (model, X, y, fit_params), budget, method, name, store, _Where(cores, host, partition)
    )
    if partition is not None:
        chosen, where = _on_a_node(question, partition, solve)
        return replace(chosen, estimate=where.applied_to(chosen.estimate, question.cores).for_the_user())
    chosen = solve(question)
    return replace(chosen, estimate=with_host_warnings(chosen.estimate, question.store).for_the_user())


def rehearse(
    call: Callable[[], object],
    budget: Duration | None = None,
    *,
    cores: int | None = None,
    scale: float = 1,
    effort: float | str | None = None,
    trust: bool = False,
    allow_network: bool = False,
    allow_loading: bool = False,
) -> Estimate:
    """Predict how long `call()` will take, by running it in another process with stand-ins for its fits.

    `effort` is the share of the predicted time to spend. `budget` is a hard limit, of two minutes unless it
    or an effort is given. `cores` answers for that many, and `scale` for that many times the training data.
    Where the machine gives only a part of the sandbox, the call is refused unless `trust`. `allow_loading`
    leaves the network open until the first training step, and `allow_network` to the end.
    """
    try:
        inspect.signature(call).bind()
    except TypeError as error:
        raise InputError(
            f"rehearse takes a function of no arguments, such as `lambda: model.fit(X, y)`: {error!s:.200}."
        ) from error
    except ValueError:  # a builtin may not say what it takes
        pass
    seconds = None if budget is None else seconds_in(budget, "budget")
    cores = None if cores is None else count_in(cores, "cores", MOST_CORES)
    network = network_of(allow_network, allow_loading)
    rehearsal = Rehearsal(
        call, seconds, cores, trust, network, scale=scale_in(scale), effort=effort_in(effort)
    )
    return replace(rehearsal, correction=host_correction(Store(), seconds)).estimate().for_the_user()
