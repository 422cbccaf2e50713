"""A watched script's rehearsal, in a process of its own so that the script's stays clean. Prints JSON."""

import os
import sys

import msgspec

from fptc_tui.errors import FptcError
from fptc_tui.live.order import Order
from fptc_tui.live.outlining import Prospect, prospect_of
from fptc_tui.measure.process import die_with
from fptc_tui.predict.helper.link import LINK
from fptc_tui.predict.script import Script


def rehearse(order: Order) -> Prospect | str:
    """Or why there is none."""
    script = Script.checked(order.script, order.arguments)
    LINK.start(order.network)  # now, so that it imports scikit-learn while we do
    from fptc_tui.predict.rehearsing import Rehearsal

    try:
        found = Rehearsal(script, order.budget, trust=order.trust, network=order.network).estimate()
    except FptcError as error:
        return str(error)
    if not found.complete:
        return next(iter(found.warnings), "The rehearsal is incomplete.")
    return prospect_of(found, "", in_script=True)


if __name__ == "__main__":
    die_with(os.getppid())
    sys.stdout.buffer.write(msgspec.json.encode(rehearse(Order.read(sys.argv[1:]))))
