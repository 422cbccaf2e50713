"""One probe in the helper. When it fails, find out whether the fit is at fault, or how we tried it."""

from dataclasses import dataclass
from typing import Any

from fptc_tui.errors import InputError
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.helper.channel import Channel
from fptc_tui.predict.helper.messages import Found, Go, Trouble
from fptc_tui.predict.helper.precautions import Precautions
from fptc_tui.predict.helper.remote_rows import RemoteRows
from fptc_tui.predict.helper.shadow import Shadow
from fptc_tui.predict.probing.budget import Budget
from fptc_tui.predict.probing.denials import lacks_a_file, may_be_denied
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.predict.rehearsal.fitting import probe_or_run
from fptc_tui.predict.rehearsal.single import run_whole

_WITHOUT_HOOKS = (
    "The trials ran without the model's callbacks and cache, so what those add or save is not counted."
)


class CannotTry(Exception):
    """The real fit may be sound."""


@dataclass
class Attempts:
    channel: Channel
    shadow: Shadow
    walled: bool
    folder: str
    model: Any
    order: Go
    _precautions: Precautions | None = None

    def _trials(self) -> Trials:
        order, careful = self.order, self._precautions
        rows = RemoteRows(self.channel, order, careful.keywords if careful else dict)
        model = careful.model(self.model) if careful else self.model
        return Trials(model, order.shape, rows, Budget(order.deadline), order.machine)

    def _report(self, work: Tree) -> None:
        dropped = self._precautions and self._precautions.dropped_hooks
        self.channel.send(Found(work.warned(_WITHOUT_HOOKS) if dropped else work))

    def _probe(self) -> BaseException | None:
        try:
            for work in probe_or_run(self._trials()):
                self._report(work)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            return error.with_traceback(None)  # whose frames hold the data
        return None

    def _probe_with_care(self) -> BaseException | None:
        """As given if the wall allows; else with precautions; else from the real folder, to read it."""
        if self.walled and not self._probe():
            return None
        self.shadow.clear()
        self.shadow.enter(self.folder)
        self.shadow.mirror_folders(self.folder)
        self._precautions = Precautions(self.shadow)
        error = self._probe()
        if error and self.walled and (lacks_a_file(error) or may_be_denied(error)):
            self.shadow.enter(self.folder, for_real=True)
            return self._probe()
        return error

    def run(self) -> None:
        if not (trouble := self._probe_with_care()):
            return
        self.channel.send(Trouble(cause_of(trouble)))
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
            # Only behind the wall has the real folder been tried, so that a missing file is really missing.
            missing = lacks_a_file(error)
            if (missing or may_be_denied(error)) and not (missing and self.walled):
                raise CannotTry(
                    f"{cause_of(error)}; trials may not write outside a scratch folder, or use the network"
                ) from error
            raise InputError(f"This fit would fail: {cause_of(error)}") from error
