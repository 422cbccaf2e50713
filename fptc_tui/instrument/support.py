"""How well each installed library is supported. `doctor` runs this in a process of its own, for JSON."""

import json
import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.registry import ADAPTERS
from fptc_tui.measure.process import cause_of


def _release(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)[:3]))


def support_of(adapter: Adapter) -> dict[str, Any]:
    found: dict[str, Any] = {
        "name": adapter.library,
        "version": None,
        "oldest": adapter.oldest,
        "problems": [],
    }
    if not find_spec(adapter.package):
        return found
    try:
        found["version"] = str(import_module(adapter.package).__version__)
        import_module(adapter.module)
    except Exception as error:
        return found | {"problems": [f"{adapter.library} cannot be imported ({cause_of(error)})."]}
    if _release(found["version"]) < _release(adapter.oldest):
        found["problems"].append(f"{adapter.library} is tested only from version {adapter.oldest} on.")
    for names, effect in (
        (adapter.required(), "its calls are neither rehearsed nor followed"),
        (adapter.reads, "the time left is rougher"),
    ):
        if fault := adapter.lacks(names):
            found["problems"].append(f"{fault}, so {effect}. The fault is ours. Please report it.")
    return found


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(sys.stderr.fileno(), 1)  # a library may print as it is imported
        json.dump(list(map(support_of, ADAPTERS)), result)
