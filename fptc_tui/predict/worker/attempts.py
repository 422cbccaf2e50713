"""One probe in the worker. When it fails, find out whether the fit is at fault, or how we tried it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from fptc_tui import log
from fptc_tui.errors import InputError
from fptc_tui.measure.contention import LoadMeter
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.probing.budget import Budget
from fptc_tui.predict.probing.denials import lacks_a_file, may_be_denied
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.predict.rehearsal.estimator_probe import run_whole
from fptc_tui.predict.rehearsal.model_probe import probe_or_run
from fptc_tui.predict.rehearsal.running.blocked import BlockedLog
from fptc_tui.predict.worker.channel import Channel
from fptc_tui.predict.worker.messages import CannotTry, Probe, TrialsFailed, WorkFound
from fptc_tui.predict.worker.precautions import Precautions
from fptc_tui.predict.worker.remote_rows import RemoteRows
from fptc_tui.sandbox.inside import Sandbox
from fptc_tui.warning import CodedWarning

_WITHOUT_HOOKS = CodedWarning(
    "callbacks-dropped",
    "The trials ran without the model's callbacks and cache, so what those add or save is not counted.",
)
_BLOCKED = CodedWarning(
    "blocked", "The trials were denied {}, so they may not have done all that the fit will."
)


@dataclass
class Attempts:
    channel: Channel
    sandbox: Sandbox
    start_afresh: Callable[[], None]
    folder: str
    model: Any
    order: Probe
    _precautions: Precautions | None = None

    def __post_init__(self) -> None:
        self._blocked, self._load = BlockedLog(self.sandbox), LoadMeter()

    def _trials(self) -> Trials:
        order, careful = self.order, self._precautions
        rows = RemoteRows(self.channel, order, careful.keywords if careful else dict)
        model = careful.model(self.model) if careful else self.model
        return Trials(model, order.shape, rows, Budget(order.deadline, effort=order.effort), order.machine)

    def _report(self, work: Tree) -> None:
        dropped = self._precautions and self._precautions.dropped_hooks
        work = replace(work, load=self._load.slowdown())
        if blocked := self._blocked.harmful():
            work = replace(work, complete=False).warned(_BLOCKED.format(blocked[0].what))
        self.channel.send(WorkFound(work.warned(_WITHOUT_HOOKS) if dropped else work))

    def _probe(self) -> BaseException | None:
        try:
            for work in probe_or_run(self._trials()):
                self._report(work)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            log.fault("a probe", error)
            return error.with_traceback(None)  # whose frames hold the data
        return None

    def _probe_with_care(self) -> BaseException | None:
        """Try it as given if the sandbox is whole, and otherwise or failing that with precautions."""
        protection = self.sandbox.protection
        if not protection.gaps() and not self._probe():
            return None
        self.start_afresh()
        self._precautions, self._blocked = Precautions(self.sandbox), BlockedLog(self.sandbox)
        if protection.redirects_native_code:
            return self._probe()
        self.sandbox.enter_copy(self.folder)
        error = self._probe()
        if error and protection.guards_files and (lacks_a_file(error) or may_be_denied(error)):
            self.start_afresh()  # in the real folder, which native code can then read
            return self._probe()
        return error

    def run(self) -> None:
        if not (trouble := self._probe_with_care()):
            return
        self.channel.send(TrialsFailed(cause_of(trouble)))
        trials = self._trials()
        before = outline(
            FitSpec(trials.model, trials.shape, fit_params=trials.sampler.beside_rows().fit_params),
            trials.machine,
            until=0,
        )
        try:
            with in_threads():
                self._report(run_whole(trials, before))
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            if blocked := self._blocked.harmful():
                raise CannotTry(f"{cause_of(error)}; trials are denied {blocked[-1].what}") from error
            protection = self.sandbox.protection
            # A file is really missing only if the real folder has been tried.
            unseen = may_be_denied(error) if not lacks_a_file(error) else not protection.guards_files
            if unseen and not protection.supervised:
                raise CannotTry(
                    f"{cause_of(error)}; trials may not write outside a scratch folder, or use the network"
                ) from error
            raise InputError(f"This fit would fail: {cause_of(error)}") from error
