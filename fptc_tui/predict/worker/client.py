"""The caller's side of a probe: hand over the model, serve the samples, and keep the time."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from fptc_tui.errors import InputError
from fptc_tui.log import swallowing
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.composites.structure import estimators_in
from fptc_tui.predict.core.estimators import is_estimator, unfitted
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.families.registry import added
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.worker.channel import CLOCK_SLACK_SECONDS
from fptc_tui.predict.worker.environment import Environment
from fptc_tui.predict.worker.messages import (
    Idle,
    Load,
    Probe,
    Scored,
    ScoreOrder,
    TrialsFailed,
    Unsendable,
    WorkFound,
)
from fptc_tui.predict.worker.pickling import Packer, pack
from fptc_tui.predict.worker.process import WORKER, CannotStart, WorkerProcess
from fptc_tui.predict.worker.remote_rows import needs_blocks

# With no budget, a trial is taken to hang after this long, or after half of the fit that we expect.
PATIENCE_SECONDS = 60.0
_CONFIRMING_SECONDS = 10  # a real fit that has not failed by then is left


@dataclass
class ProbeOutcome:
    work: Tree | None = None  # the last and best that arrived
    scored: Scored | None = None
    began: bool = False  # whether any trial did
    cut_short: bool = False
    silence: float = 0.0  # how long the trial that was cut short had run
    unending: bool = False  # that trial was ended by a cap on its iterations
    failure: str | None = None
    died: bool = False


@contextmanager
def _sending() -> Iterator[None]:
    """Turn an error in sending into ours."""
    # Only here is any error ours to handle. While we wait, one may come from the caller's signal handler.
    try:
        yield
    except (TimeoutError, ConnectionError):
        raise
    except Exception as error:
        raise Unsendable(cause_of(error)) from error


@_sending()
def _packed(model: Any, whole: bool = True) -> tuple[bytes, bool]:
    """Return the pickle, and whether the user's modules went whole."""
    model, parts = (unfitted(model), estimators_in(model)) if is_estimator(model) else (model, [])
    # Another package's family would not know a copy of its class.
    if whole and not any(family.covers(each) for family in added()[0] for each in parts):
        # A global that cannot be pickled may still be made by an import.
        with swallowing("pickling a model with its module's code"):
            return pack(model, whole=True), True
    return pack(model, whole=False), False


@dataclass
class WorkerClient:
    worker: WorkerProcess
    deadline: float
    outcome: ProbeOutcome
    effort: float | None = None
    _whole: bool = False

    def _load(self, pickled: bytes) -> Idle | None:
        if not self.worker.wait_until_idle(self.deadline) or time.monotonic() >= self.deadline:
            return None
        self.worker.tell(Load(Environment.here(), pickled), self.deadline)
        return self.worker.wait_until_idle(self.deadline)

    def load(self, model: Any) -> Idle | None:
        """Load a model."""
        # If the deadline comes first, return None, and leave it loading for the next question.
        pickled, self._whole = _packed(model)
        idle = self._load(pickled)
        if idle and idle.failure and self._whole:  # code that cannot be rebuilt may still be imported
            pickled, self._whole = _packed(model, whole=False)
            return self._load(pickled)
        return idle

    def probe(self, sampler: Sampler, machine: Machine, expected: float) -> Idle:
        channel, outcome, start = self.worker.channel, self.outcome, time.monotonic()
        spec, limit, replies = sampler.spec, self.deadline, start
        self.worker.tell(
            Probe(spec.shape, machine, self.deadline, needs_blocks(spec.X), self.effort), self.deadline
        )
        outcome.began = True
        while True:
            patience = start + max(PATIENCE_SECONDS, expected * (1 / 2 + 2 * (self.effort or 0)))
            channel.deadline = limit if self.deadline < math.inf else min(limit, patience)
            try:
                message = channel.receive()
            finally:
                outcome.silence = time.monotonic() - replies
            if isinstance(message, Idle):
                return self.worker.rest(message)
            if isinstance(message, WorkFound):
                outcome.work, outcome.failure = message.work, None
                expected = seconds_of(message.work, machine)
            elif isinstance(message, TrialsFailed):
                outcome.failure, limit = message.cause, min(limit, time.monotonic() + _CONFIRMING_SECONDS)
            else:
                with _sending():
                    given = getattr(sampler, message.method)(*message.arguments)
                    channel.send(given, partial(Packer, whole=self._whole))
                    del given  # or it would be held through the trial
            replies = time.monotonic()

    def score(self, order: ScoreOrder) -> Idle:
        channel = self.worker.channel
        with _sending():
            self.worker.tell(order, self.deadline, partial(Packer, whole=self._whole))
        self.outcome.began = True
        while not isinstance(message := channel.receive(), Idle):
            self.outcome.scored = message
        return self.worker.rest(message)


def preload(model: Any, wait: bool) -> None:
    """Have the worker import what the model needs, while the caller does something else."""
    with (
        swallowing("loading a model ahead of its probe"),
        WORKER.hold() as worker,
    ):  # the probe will meet the same fault, and report it
        assert worker
        if worker.wait_until_idle(math.inf if wait else 0):
            worker.tell(Load(Environment.here(), _packed(model)[0]), math.inf)
            worker.wait_until_idle(math.inf if wait else 0)


def _converse(conversation: WorkerClient, model: Any, ask: Callable[[WorkerClient], Idle]) -> ProbeOutcome:
    worker, deadline, outcome, idle = conversation.worker, conversation.deadline, conversation.outcome, None
    try:
        idle = conversation.load(model)
        if idle and not idle.failure and time.monotonic() < deadline:
            idle = ask(conversation)
        elif not (idle and idle.failure):
            outcome.cut_short = True
    except TimeoutError:
        if time.monotonic() < worker.channel.deadline - CLOCK_SLACK_SECONDS:
            raise  # the caller's own alarm
        outcome.cut_short = True
        WORKER.replace()
    except (EOFError, ConnectionError):
        outcome.died, outcome.failure = True, f"its process {worker.cause_of_end(deadline)}"
        WORKER.replace()
    except Unsendable as error:
        outcome.failure = f"the model or the data cannot be sent to another process: {error}"
        if outcome.began:
            WORKER.replace()
    if idle and idle.refusal:
        raise InputError(idle.refusal)
    outcome.failure = (idle and idle.failure) or outcome.failure
    return outcome


def _in_worker(
    model: Any, ask: Callable[[WorkerClient], Idle], deadline: float, effort: float | None = None
) -> ProbeOutcome:
    def once() -> ProbeOutcome:
        try:
            with WORKER.hold(deadline) as worker:
                if worker is None:
                    return ProbeOutcome(cut_short=True)
                return _converse(WorkerClient(worker, deadline, ProbeOutcome(), effort), model, ask)
        except CannotStart as error:
            return ProbeOutcome(failure=f"its process could not start: {error}")

    outcome = once()
    # It may have been killed while idle, which is no fault of this model.
    return once() if outcome.died and not outcome.began else outcome


def probe_in_worker(
    sampler: Sampler, machine: Machine, deadline: float, expected: float, effort: float | None = None
) -> ProbeOutcome:
    """Run a probe in the worker.

    `deadline` is on `time.monotonic`, and `expected` is a first guess at the whole fit's seconds.
    """
    return _in_worker(
        sampler.spec.model, lambda client: client.probe(sampler, machine, expected), deadline, effort
    )


def score_in_worker(model: Any, order: ScoreOrder, deadline: float) -> Scored | str:
    """Fit and score a model in the worker, or say why that failed."""
    outcome = _in_worker(model, lambda client: client.score(order), deadline)
    return outcome.scored or outcome.failure or "a fit on a sample ran out of time"
