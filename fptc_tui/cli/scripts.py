"""`predict --script`."""

from fptc_tui.cli.answers import deliver, document_of
from fptc_tui.cli.common import say
from fptc_tui.predict.helper.link import LINK
from fptc_tui.predict.script import Script


def predict(
    arguments: tuple[str, ...],
    *,
    script: str,
    trust: bool,
    allow_network: bool,
    budget: float | None,
    deadline: float | None,
    format_: str,
    as_json: bool,
) -> int:
    code = Script.checked(script, arguments)
    LINK.start(allow_network)  # now, so that it imports scikit-learn while we do
    from fptc_tui.predict.rehearsing import Rehearsal

    found = Rehearsal(code, budget, trust=trust, network=allow_network).estimate()
    for warning in found.warnings:
        say(f"Warning: {warning}")
    document = document_of(found, script, found.warnings, deadline, curve={})
    return deliver(document, as_json, found.sbatch() if format_ == "sbatch" else None)
