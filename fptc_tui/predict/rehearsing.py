"""The caller's side of rehearsing a call or a script, and the answer that comes of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.errors import InputError
from fptc_tui.instrument.script import Script
from fptc_tui.masking import masked, secrets_in
from fptc_tui.predict.core.basis import TOO_LARGE
from fptc_tui.predict.core.estimate import Blocked, Estimate, Stop
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import with_advice
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.predict.options import REHEARSAL_LIMIT_SECONDS
from fptc_tui.predict.rehearsal.running.ending import OUT_OF_TIME
from fptc_tui.predict.worker.channel import CLOCK_SLACK_SECONDS
from fptc_tui.predict.worker.client import ProbeOutcome, Unsendable, WorkerClient
from fptc_tui.predict.worker.messages import BlockedSoFar, Idle, LineReached, Rehearse, Rehearsed
from fptc_tui.predict.worker.output import Output
from fptc_tui.predict.worker.process import WORKER, CannotStart, WorkerProcess
from fptc_tui.sandbox.protection import Network, PartialSandbox, Protection
from fptc_tui.text import size
from fptc_tui.tree import Place
from fptc_tui.warning import CodedWarning

_WINDING_UP_SHARE = 0.03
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
    start: float = field(default_factory=time.monotonic)

    @property
    def _deadline(self) -> float:
        return self.start + (1 - _WINDING_UP_SHARE) * (self.budget or REHEARSAL_LIMIT_SECONDS)

    @property
    def _arguments(self) -> tuple[str, ...]:
        return self.code.arguments if isinstance(self.code, Script) else ()

    def _load(self, worker: WorkerProcess, replies: _Replies) -> None:
        ready = worker.wait_until_idle(self._deadline)
        replies.protection = ready.protection if ready else None
        # Before it is loaded, since even that runs the user's imports.
        if replies.protection and (gaps := replies.protection.gaps()) and not self.trust:
            flag = "--trust" if isinstance(self.code, Script) else "trust=True"
            raise PartialSandbox(_PARTIAL.format("; ".join(gaps)) + _TRUST.format(flag))
        folders = self.code.folders() if isinstance(self.code, Script) else ()
        if not (
            idle := ready and WorkerClient(worker, self._deadline, ProbeOutcome(), folders).load(self.code)
        ):
            raise TimeoutError
        if idle.failure:
            raise Unsendable(idle.failure)

    def _converse(self, worker: WorkerProcess, machine: Machine, replies: _Replies) -> None:
        self._load(worker, replies)
        output = Output(worker.output.fileno(), self.show_output, secrets_in(self._arguments))
        try:
            with output:
                worker.tell(Rehearse(machine, self._deadline, self.show_output), self._deadline)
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

    def _hear(self, machine: Machine) -> _Replies:
        replies = _Replies()
        with WORKER.hold(self._deadline, self.network) as worker:
            if worker is None:
                return _Replies(trouble=OUT_OF_TIME)
            try:
                self._converse(worker, machine, replies)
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

    def estimate(self) -> Estimate:
        return self.run()[0]

    def run(self) -> tuple[Estimate, Tree, Machine]:
        """Return the answer, with what it takes to price it again."""
        here = Machine.here()
        try:
            replies = self._hear(here)
        except CannotStart as error:
            replies = _Replies(trouble=f"its process could not start: {error}")
        (work, stop), machine = replies.judged(), here.with_cores(self.cores) if self.cores else here
        priced = with_advice(price(work, machine), work, machine, bool(self.cores))
        if stop:
            where = f" at {Path(stop.file).name}:{stop.line}" if stop.file else ""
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
            model=Path(code.path).name if isinstance(code, Script) else getattr(code, "__name__", "call"),
            writes=replies.latest.writes if replies.latest else [],
            stopped=stop,
            blocked=replies.blocked,
            sandbox=replies.protection.name if replies.protection else None,
            whole_process=isinstance(code, Script),
        )
        return masked(priced, secrets), masked(work, secrets), replace(machine, free_bytes=free)
