"""The rehearsals of `predict --script` and `submit`."""

from typing import TYPE_CHECKING

from fptc_store import Store
from fptc_store.submissions import Priced
from fptc_tui.cli.answers import Result
from fptc_tui.cli.common import say
from fptc_tui.errors import InputError
from fptc_tui.instrument.script import Script
from fptc_tui.measure.host import this_host
from fptc_tui.predict.options import REHEARSAL_LIMIT_SECONDS
from fptc_tui.predict.worker.process import WORKER
from fptc_tui.sandbox.protection import Network, PartialSandbox, network_of
from fptc_tui.slurm.remote import RemoteSite

if TYPE_CHECKING:
    from fptc_tui.predict.core.basis import Basis
    from fptc_tui.predict.core.estimate import Estimate

_NEARLY_AS_FAST = 1.05


def _rehearsed(
    code: Script,
    budget: float | None,
    cores: int | None,
    trust: bool,
    network: Network,
    site: RemoteSite | None,
    show_output: bool = False,
) -> "tuple[Estimate, dict[int, Estimate], Basis]":
    """The answer, those for other cores, and what they were priced from."""
    WORKER.start(network)  # now, so that it imports scikit-learn while we do
    from fptc_tui.predict.core.basis import Basis
    from fptc_tui.predict.core.scaling import by_cores
    from fptc_tui.predict.rehearsing import Rehearsal

    if site:
        budget = budget or min(site.seconds, REHEARSAL_LIMIT_SECONDS)
    free_bytes = site.node.memory_bytes if site else None
    found, work, machine = Rehearsal(code, budget, cores, trust, network, free_bytes, show_output).run()
    for warning in found.warnings:
        say(f"Warning: {warning}")
    if found.stopped and found.stopped.stderr:
        say("Its standard error ends:")
        for line in found.stopped.stderr:
            say(f"  {line}")
    return found, by_cores(work, machine, [site.node.cores] if site else []), Basis.of(work, machine)


def predict(
    store: Store,
    *,
    script: str,
    arguments: tuple[str, ...],
    trust: bool,
    allow_loading: bool,
    allow_network: bool,
    show_output: bool,
    budget: float | None,
    deadline: float | None,
    cores: int | None,
    site: RemoteSite | None = None,
) -> list[Result]:
    code = Script.checked(script, arguments)
    found, scaling, basis = _rehearsed(
        code, budget, cores, trust, network_of(allow_network, allow_loading), site, show_output
    )
    from fptc_tui.report.documents import facts_of, figures_of

    document = figures_of(found, deadline, {}, scaling) | facts_of(found, script)
    return [
        Result(
            document, found.sbatch().splitlines(), [], this_host().fingerprint, code.subject, basis.encoded()
        )
    ]


def offers(
    site: RemoteSite, code: Script, budget: float | None, cores: int | None, trust: bool, network: Network
) -> dict[int, tuple[Priced, bytes]]:
    """For each count of cores that is worth asking for, the price and the outline to watch the job by."""
    try:
        found, scaling, _ = _rehearsed(code, budget, cores, trust, network, site)
    except PartialSandbox as error:
        raise InputError(f"{error} Or pass --no-rehearsal and --time. Nothing was queued.") from error
    from fptc_tui.live.forecast.prior_estimate import PriorEstimate
    from fptc_tui.predict.core.scaling import enough_cores

    if cores:
        chosen = {cores: found}
    elif not found.complete:  # the part that was not priced may want them all
        chosen = {site.cores: found}
    else:
        scaling = {count: each for count, each in scaling.items() if count <= site.node.cores}
        wanted = _NEARLY_AS_FAST * min(found.seconds, scaling[enough_cores(scaling)].seconds)
        chosen = {count: each for count, each in scaling.items() if each.seconds <= wanted} or {
            found.cores: found
        }
    return {
        count: (
            Priced(each.seconds, each.low, each.high, each.peak_bytes, each.complete),
            PriorEstimate.of(each).encoded() if each.complete else b"null",
        )
        for count, each in chosen.items()
    }
