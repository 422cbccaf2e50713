"""The start of a loop over a data loader or over groups, whose position the follower of loops then reads."""

import sys
from typing import Any

from fptc_tui.instrument.events import ItemsListed, IterationStart
from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.stack import looping_place
from fptc_tui.live.steps import roots
from fptc_tui.live.turns.position import as_list, listed, readers
from fptc_tui.live.turns.source import starts_a_loop
from fptc_tui.log import swallowing


@hidden
def follow(call: IterationStart) -> Any:
    items = call.run()
    with swallowing("counting a loop's items"):
        if roots and (place := looping_place(sys._getframe())):
            items, readers[place] = call.counted(items)
    return items


@hidden
def keep(call: ItemsListed) -> Any:
    items = call.run()
    with swallowing("keeping a loop's items"):
        if roots and (place := looping_place(sys._getframe())) and starts_a_loop(place):
            listed[place] = as_list(items)
    return items
