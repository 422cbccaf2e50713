"""The caller's side of rehearsing a call or a script, and the answer that comes of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from fptc_tui.errors import InputError
from fptc_tui.masking import masked, secrets_in
from fptc_tui.predict.core.basis import TOO_LARGE
from fptc_tui.predict.core.estimate import Blocked, Estimate, Stop
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import with_advice
from fptc_tui.predict.core.work import Place, Tree, Work
from fptc_tui.predict.helper.channel import CLOCK_SLACK_SECONDS
from fptc_tui.predict.helper.conversation import Conversation, Outcome, Unsendable
from fptc_tui.predict.helper.link import LINK, CannotStart, Helper
from fptc_tui.predict.helper.messages import At, BlockedSoFar, Idle, Perform, Performed
from fptc_tui.predict.helper.output import Output
from fptc_tui.predict.options import REHEARSAL_LIMIT_SECONDS
from fptc_tui.predict.rehearsal.ending import OUT_OF_TIME
from fptc_tui.predict.script import Script
from fptc_tui.sandbox.protection import Network, PartialSandbox, Protection
from fptc_tui.text import size

_WINDING_UP_SHARE = 0.03
_CUT_SHORT_SPREAD = 0.4
_MOST_WARNED = 5
_PARTIAL = "This machine gives only a part of the sandbox. Unprotected are {}."
_TRUST = " To go on regardless, pass {}."
_PROBES_CUT_SHORT = "The probes were cut short ({}), so this answer is rough."


@dataclass
class _Heard:
    latest: Performed | None = None
    place: Place | tuple[()] = ()
    began: float = field(default_factory=time.monotonic)
    trouble: str | None = None  # why the helper did not finish
    blocked: list[Blocked] = field(default_factory=list)
    stderr: tuple[str, ...] = ()
    protection: Protection | None = None

    def judged(self) -> tuple[Tree, Stop | None]:
        work, stop = self._outcome()
        if harmful := [each for each in self.blocked if not each.harmless]:
            work = structs.replace(work, complete=False).warned(*map(str, harmful[:_MOST_WARNED]))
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
        work = found.work.widened(_CUT_SHORT_SPREAD).warned(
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

    def _load(self, helper: Helper, heard: _Heard) -> None:
        ready = helper.wait_until_idle(self._deadline)
        heard.protection = ready.protection if ready else None
        # Before it is loaded, since even that runs the user's imports.
        if heard.protection and (gaps := heard.protection.gaps()) and not self.trust:
            flag = "--trust" if isinstance(self.code, Script) else "trust=True"
            raise PartialSandbox(_PARTIAL.format("; ".join(gaps)) + _TRUST.format(flag))
        folders = self.code.folders() if isinstance(self.code, Script) else ()
        if not (idle := ready and Conversation(helper, self._deadline, Outcome(), folders).load(self.code)):
            raise TimeoutError
        if idle.failure:
            raise Unsendable(idle.failure)

    def _converse(self, helper: Helper, machine: Machine, heard: _Heard) -> None:
        self._load(helper, heard)
        output = Output(helper.output.fileno(), self.show_output, secrets_in(self._arguments))
        try:
            with output:
                helper.tell(Perform(machine, self._deadline, self.show_output), self._deadline)
                heard.began = time.monotonic()
                while not isinstance(message := helper.channel.receive(), Idle):
                    if isinstance(message, At):
                        heard.place = message.place
                    elif isinstance(message, BlockedSoFar):
                        heard.blocked = message.entries
                    else:
                        heard.latest = message
        finally:
            heard.stderr = output.tail()
        heard.trouble = message.failure or message.refusal

    def _hear(self, machine: Machine) -> _Heard:
        heard = _Heard()
        with LINK.hold(self._deadline, self.network) as helper:
            if helper is None:
                return _Heard(trouble=OUT_OF_TIME)
            try:
                self._converse(helper, machine, heard)
            except TimeoutError:
                if time.monotonic() < self._deadline - CLOCK_SLACK_SECONDS:
                    raise  # the caller's own alarm
                heard.trouble = OUT_OF_TIME
            except (EOFError, ConnectionError):
                heard.trouble = f"its process {helper.cause_of_end(self._deadline)}"
            except Unsendable as error:
                raise InputError(
                    f"The call cannot be sent to another process ({error}). "
                    "Make what cannot be pickled inside it."
                ) from error
            # The code has left its stand-ins and its settings there. Only Python may well ask again.
            LINK.retire() if isinstance(self.code, Script) else LINK.replace()
        return heard

    def estimate(self) -> Estimate:
        return self.run()[0]

    def run(self) -> tuple[Estimate, Tree, Machine]:
        """The answer, with what it takes to price it again."""
        here = Machine.here()
        try:
            heard = self._hear(here)
        except CannotStart as error:
            heard = _Heard(trouble=f"its process could not start: {error}")
        (work, stop), machine = heard.judged(), here.with_cores(self.cores) if self.cores else here
        priced = with_advice(price(work, machine), work, machine, bool(self.cores))
        if stop:
            where = f" at {Path(stop.file).name}:{stop.line}" if stop.file else ""
            priced.warnings.insert(0, f"The rehearsal stopped{where}: {stop.reason}.")
        if priced.peak_bytes > (free := self.free_bytes or here.free_bytes):
            priced.warnings.append(TOO_LARGE.format(size(priced.peak_bytes), size(free)))
        code, secrets = self.code, secrets_in(self._arguments)
        priced = replace(
            priced,
            method="rehearsal",
            cost_seconds=time.monotonic() - self.start,
            model=Path(code.path).name if isinstance(code, Script) else getattr(code, "__name__", "call"),
            writes=heard.latest.writes if heard.latest else [],
            stopped=stop,
            blocked=heard.blocked,
            sandbox=heard.protection.name if heard.protection else None,
            whole_process=isinstance(code, Script),
        )
        return masked(priced, secrets), masked(work, secrets), replace(machine, free_bytes=free)
