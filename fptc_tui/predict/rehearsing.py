"""The caller's side of rehearsing a call or a script, and the answer that comes of it."""

import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.analysis.correction import Correction
from fptc_tui.errors import InputError
from fptc_tui.instrument.script import Script
from fptc_tui.masking import masked, secrets_in
from fptc_tui.predict.core.basis import TOO_LARGE
from fptc_tui.predict.core.estimate import Blocked, Estimate, Stop
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price, seconds_of
from fptc_tui.predict.core.scaling import with_advice
from fptc_tui.predict.core.work import Steps, Tree, Work
from fptc_tui.predict.options import REHEARSAL_LIMIT_SECONDS, USUAL_EFFORT
from fptc_tui.predict.rehearsal.order import OUT_OF_TIME, RehearsalOrder
from fptc_tui.predict.worker.channel import CLOCK_SLACK_SECONDS
from fptc_tui.predict.worker.environment import Environment
from fptc_tui.predict.worker.messages import BlockedSoFar, Idle, LineReached, Load, Rehearsed, Unsendable
from fptc_tui.predict.worker.output import Output
from fptc_tui.predict.worker.process import WORKER, CannotStart, WorkerProcess
from fptc_tui.sandbox.protection import Network, PartialSandbox, Protection
from fptc_tui.text import duration, size
from fptc_tui.tree import Place, line_name
from fptc_tui.warning import CodedWarning

_WINDING_UP_SHARE = 0.03
WHOLE_SECONDS = 8.0  # code whose training takes no longer is simply run
_WHOLE_SHARE = 0.1  # of the time limit, at the most
_WITHIN_BUDGET = 0.7  # of a budget, that an effort is planned to take
_OVERRUN = 3  # times what an effort was planned to take, at which it is ended
_MORE_BUDGET = 5  # times as much, to suggest
_UNSEEN = "only a poor score there leads to more training, and that side could not be rehearsed ({})"
_MEASURED = CodedWarning("measured", "The code is short, so all of it was run, and this time is measured.")
_MOST_WARNED = 5
_PARTIAL = CodedWarning(
    "partial-sandbox", "This machine gives only a part of the sandbox. Unprotected are {}."
)
_TRUST = " To go on regardless, pass {}."
_PROBES_CUT_SHORT = CodedWarning("cut-short", "The probes were cut short ({}), so this answer is rough.")


@dataclass
class _Replies:
    latest: Rehearsed | None = None
    place: Place | tuple[()] = ()
    began: float = field(default_factory=time.monotonic)
    trouble: str | None = None  # why the worker did not finish
    blocked: list[Blocked] = field(default_factory=list)
    stderr: tuple[str, ...] = ()
    protection: Protection | None = None

    def judged(self) -> tuple[Tree, Stop | None]:
        work, stop = self._outcome()
        if harmful := [each for each in self.blocked if not each.harmless]:
            warnings = (CodedWarning("blocked", str(each)) for each in harmful[:_MOST_WARNED])
            work = structs.replace(work, complete=False).warned(*warnings)
        if gaps := self.protection and self.protection.gaps():
            work = work.warned(_PARTIAL.format("; ".join(gaps)))
        return work, stop and replace(stop, stderr=self.stderr)

    def _outcome(self) -> tuple[Tree, Stop | None]:
        found, trouble = self.latest, self.trouble
        if not (found and found.ended):
            work = found.work if found else Work(time.monotonic() - self.began + 1e-6, evidence="measured")
            return structs.replace(work, complete=False), Stop(trouble or OUT_OF_TIME, *self.place)
        if not trouble:
            return found.work, found.stop
        work = found.work.widened(priors.CUT_SHORT_SPREAD).warned(
            _PROBES_CUT_SHORT.format(trouble.partition(".")[0])
        )
        return structs.replace(work, complete=work.complete and trouble == OUT_OF_TIME), found.stop


@dataclass(frozen=True)
class Rehearsal:
    code: Callable[[], object]
    budget: float | None = None
    cores: int | None = None
    trust: bool = False
    network: Network = "denied"
    free_bytes: float | None = None  # to answer for, if not this machine's
    show_output: bool = False
    scale: float = 1
    start: float = field(default_factory=time.monotonic)
    effort: float | None = None
    is_allocated: bool = False  # the code will have its cores to itself, as on a partition
    correction: Correction | None = None

    @property
    def _deadline(self) -> float:
        return self.start + (1 - _WINDING_UP_SHARE) * (self.budget or REHEARSAL_LIMIT_SECONDS)

    @property
    def _arguments(self) -> tuple[str, ...]:
        return self.code.arguments if isinstance(self.code, Script) else ()

    def _send_code(self, worker: WorkerProcess) -> Idle | None:
        if isinstance(self.code, Script):
            worker.tell(
                Load(Environment.bare(), pickle.dumps(self.code), self.code.folders()), self._deadline
            )
            return worker.wait_until_idle(self._deadline)
        from fptc_tui.predict.worker.client import ProbeOutcome, WorkerClient  # which needs scikit-learn

        return WorkerClient(worker, self._deadline, ProbeOutcome()).load(self.code)

    def _load(self, worker: WorkerProcess, replies: _Replies) -> None:
        ready = worker.wait_until_idle(self._deadline)
        replies.protection = ready.protection if ready else None
        # Before it is loaded, since even that runs the user's imports.
        if replies.protection and (gaps := replies.protection.gaps()) and not self.trust:
            flag = "--trust" if isinstance(self.code, Script) else "trust=True"
            raise PartialSandbox(_PARTIAL.format("; ".join(gaps)) + _TRUST.format(flag))
        if not (idle := ready and self._send_code(worker)):
            raise TimeoutError
        if idle.failure:
            raise Unsendable(idle.failure)

    def _converse(self, worker: WorkerProcess, order: RehearsalOrder, replies: _Replies) -> None:
        self._load(worker, replies)
        output = Output(worker.output.fileno(), order.show_output, secrets_in(self._arguments))
        try:
            with output:
                worker.tell(order, self._deadline)
                replies.began = time.monotonic()
                while not isinstance(message := worker.channel.receive(), Idle):
                    if isinstance(message, LineReached):
                        replies.place = message.place
                    elif isinstance(message, BlockedSoFar):
                        replies.blocked = message.entries
                    else:
                        replies.latest = message
        finally:
            replies.stderr = output.tail()
        replies.trouble = message.failure or message.refusal

    def _hear(self, order: RehearsalOrder) -> _Replies:
        replies = _Replies()
        with WORKER.hold(self._deadline, self.network, isinstance(self.code, Script)) as worker:
            if worker is None:
                return _Replies(trouble=OUT_OF_TIME)
            try:
                self._converse(worker, order, replies)
            except TimeoutError:
                if time.monotonic() < self._deadline - CLOCK_SLACK_SECONDS:
                    raise  # the caller's own alarm
                replies.trouble = OUT_OF_TIME
            except (EOFError, ConnectionError):
                replies.trouble = f"its process {worker.cause_of_end(self._deadline)}"
            except Unsendable as error:
                raise InputError(
                    f"The call cannot be sent to another process ({error}). "
                    "Make what cannot be pickled inside it."
                ) from error
            # The code has left its stand-ins and its settings there. Only Python may well ask again.
            WORKER.retire() if isinstance(self.code, Script) else WORKER.replace()
        return replies

    def _with_other_side(self, work: Tree, gate: Place, order: RehearsalOrder) -> tuple[Tree, Stop | None]:
        """Rehearse again as if the model were poor, so that the interval covers the training that follows."""
        other, stop = self._hear(replace(order, scores_poorly=True, show_output=False)).judged()
        if stop and stop.reason.startswith("it exited"):  # as code may, once a poor model has had its chance
            other, stop = structs.replace(other, complete=True), None
        if stop or not (other.complete and isinstance(work, Steps) and isinstance(other, Steps)):
            reason = _UNSEEN.format(stop.reason if stop else "a part of it has no price")
            return structs.replace(work, complete=False), Stop(reason, *gate)
        return structs.replace(work, otherwise=other), None

    def _with_remedy(self, stop: Stop, work: Tree) -> Stop:
        """Say which budget may do, for code that ran out of time."""
        if OUT_OF_TIME not in stop.reason:
            return stop
        limit = self.budget or REHEARSAL_LIMIT_SECONDS
        minutes = math.ceil(max(_MORE_BUDGET * limit, REHEARSAL_LIMIT_SECONDS) / 60)
        flag = f"--budget {minutes}m" if isinstance(self.code, Script) else f'budget="{minutes}m"'
        has_trained = any(part.kind != "code" for part in getattr(work, "parts", ()))
        state = (
            "" if has_trained else ", while the code was still loading. The budget has to cover all of that"
        )
        reason = stop.reason.replace(OUT_OF_TIME, f"{OUT_OF_TIME} of {duration(limit)}")
        return replace(stop, reason=f"{reason}{state}. If the code does end, try {flag}")

    def _outcome(self, machine: Machine) -> tuple[_Replies, Tree, Stop | None]:
        whole = min(WHOLE_SECONDS, _WHOLE_SHARE * (self.budget or REHEARSAL_LIMIT_SECONDS))
        order = RehearsalOrder(machine, self._deadline, self.show_output, whole, effort=self.effort)
        try:
            work, stop = (replies := self._hear(order)).judged()
            if work.complete and replies.latest and (gate := replies.latest.unseen_gate):
                work, stop = self._with_other_side(work, gate, order)
        except CannotStart as error:
            work, stop = (replies := _Replies(trouble=f"its process could not start: {error}")).judged()
        return replies, work, stop and self._with_remedy(stop, work)

    def _with_effort(self, machine: Machine) -> tuple[_Replies, Tree, Stop | None]:
        """Rehearse as usual, which shows how long the code is, and again if the effort allows much more."""
        if not self.effort or self.effort <= USUAL_EFFORT:
            return self._outcome(machine)
        first = _, work, _ = replace(self, effort=None)._outcome(machine)
        seconds, spent = seconds_of(work, machine), time.monotonic() - self.start
        left = min(self.effort * seconds, (self.budget or math.inf) * _WITHIN_BUDGET) - spent
        if not work.complete or work.evidence == "measured" or left < spent:
            return first
        budget = self.budget or max(_OVERRUN * (spent + left), spent + REHEARSAL_LIMIT_SECONDS)
        again = replace(self, effort=max(left / seconds, USUAL_EFFORT), budget=budget, show_output=False)
        second = replies, work, _ = again._outcome(machine)
        return second if work.complete and not replies.trouble else first

    def estimate(self) -> Estimate:
        return self.run()[0]

    def run(self) -> tuple[Estimate, Tree, Machine]:
        """Return the answer, with what it takes to price it again. That Work is for the data as it is."""
        replies, work, stop = self._with_effort(Machine.here())
        here = replace(Machine.here(), is_allocated=self.is_allocated, correction=self.correction)
        machine, grown = here.with_cores(self.cores) if self.cores else here, work.grown(self.scale)
        priced = with_advice(price(grown, machine), grown, machine, bool(self.cores))
        priced.warnings.extend([_MEASURED] if priced.measured and priced.complete else [])
        if stop:
            where = f" at {line_name((stop.file, stop.line or 0))}" if stop.file else ""
            priced.warnings.insert(
                0, CodedWarning("stopped", f"The rehearsal stopped{where}: {stop.reason}.")
            )
        if priced.peak_bytes > (free := self.free_bytes or here.free_bytes):
            priced.warnings.append(TOO_LARGE.format(size(priced.peak_bytes), size(free)))
        code, secrets = self.code, secrets_in(self._arguments)
        priced = replace(
            priced,
            method="rehearsal",
            cost_seconds=time.monotonic() - self.start,
            model=code.title if isinstance(code, Script) else getattr(code, "__name__", "call"),
            writes=replies.latest.writes if replies.latest else [],
            stopped=stop,
            blocked=replies.blocked,
            sandbox=replies.protection.name if replies.protection else None,
            scale=self.scale,
            whole_process=isinstance(code, Script),
        )
        return masked(priced, secrets), masked(work, secrets), replace(machine, free_bytes=free)
