"""What `doctor` finds of this machine's sandbox, libraries, store, load and Slurm."""

import json
import os
import subprocess
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

from fptc_store import Store, StoreError
from fptc_tui.measure.limits import allotted_cores, busy_warning, free_memory, gpu_devices, load
from fptc_tui.measure.process import python_module
from fptc_tui.report.answers import Document
from fptc_tui.sandbox.protection import Protection
from fptc_tui.sandbox.scratch import stated_limit
from fptc_tui.slurm import tools
from fptc_tui.slurm.partitions import listed, partitions
from fptc_tui.text import counted, size

_PATIENCE_SECONDS = 60
_LOW_DISK_BYTES = 10_000_000
_ALWAYS_OPEN = "Device files, the GPU among them, are always open to it."


def _from_a_process(module: str) -> tuple[Any, str | None]:
    """Return the JSON that a module prints in a process that it may change, or else what went wrong."""
    try:
        done = subprocess.run(
            python_module(module),
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return None, f"It did not end in {_PATIENCE_SECONDS} s."
    if done.returncode:
        return None, tools.last_line(done.stderr) or "It ended without a word."
    return json.loads(done.stdout), None


def _libraries() -> list[Document]:
    found, problem = _from_a_process("fptc_tui.instrument.support")
    return found or [{"name": "the libraries", "version": None, "oldest": None, "problems": [problem]}]


def _sandbox() -> Document:
    stated_limit()
    found, problem = _from_a_process("fptc_tui.sandbox.setup")
    layers, folder, limit = found or ({}, None, None)
    protection = Protection(**layers)
    return {
        "sandbox": protection.name,
        "unprotected": protection.gaps(),
        "layers": asdict(protection),
        "scratch": {"folder": folder, "limit_bytes": limit, "problems": [problem] if problem else []},
        "gpu_devices": list(map(str, gpu_devices())),
    }


def _store(store: Store) -> Document:
    problems = []
    try:
        store.database.verify()
        store.hosts()
    except StoreError as error:
        problems.append(str(error))
    problems += store.database.damage()
    nearest = next(folder for folder in (store.path, *store.path.parents) if os.path.exists(folder))  # noqa: PTH110
    disk = os.statvfs(nearest)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        problems.append(f"{nearest} is no folder that this user can write in. Choose another with --store.")
    if (free := disk.f_bavail * disk.f_frsize) < _LOW_DISK_BYTES:
        problems.append(f"Its disk has only {size(free)} free.")
    return {
        "path": str(store.path),
        "exists": nearest == store.path,
        "free_bytes": free,
        "problems": problems,
    }


def _slurm() -> Document:
    found: Document = {"installed": tools.is_installed(), "partitions": [], "problems": []}
    if found["installed"]:
        try:
            known = partitions()
        except tools.SlurmError as error:
            found["problems"].append(str(error))
        else:
            found["partitions"] = listed(known)
            objections = ((name, each.objection()) for name, each in known.items())
            found["problems"] += [f"No job can run on {name}: {why}." for name, why in objections if why]
        if not find_spec("submitit"):
            found["problems"].append("submitit is missing. Install it with: pip install 'fptc-tui[slurm]'")
    return found


def document(store: Store) -> Document:
    busy = {"average": load(), "cores": allotted_cores(), "free_bytes": free_memory()}
    busy_problems = list(filter(None, [busy_warning()]))
    return _sandbox() | {
        "libraries": _libraries(),
        "store": _store(store),
        "load": busy | {"problems": busy_problems},
        "slurm": _slurm(),
    }


def _layer_names(layers: Document) -> str:
    names = {
        "read-only mounts": layers["namespaces"],
        "overlays" if layers["overlays"] else "an emulated overlay": True,
        "a network of its own": layers["own_network"],
        f"Landlock {layers['landlock']}": layers["landlock"],
        "seccomp": layers["supervised"],
    }
    return ", ".join(name for name, present in names.items() if present)


def _checked(heading: str, part: Document) -> list[str]:
    return [f"{'✗' if part['problems'] else '✓'} {heading}", *(f"  {each}" for each in part["problems"])]


def lines(found: Document) -> list[str]:
    scratch, store, busy, slurm = (found[key] for key in ("scratch", "store", "load", "slurm"))
    gaps, libraries = found["unprotected"], found["libraries"]
    installed = [f"{each['name']} {each['version']}" for each in libraries if each["version"]]
    faults = [problem for each in libraries for problem in each["problems"]]
    partial = [f"Unprotected are {'; '.join(gaps)}.", "Rehearsing needs --trust here."] if gaps else []
    room = f"at most {size(scratch['limit_bytes'])}, in {scratch['folder']}" if scratch["folder"] else "none"
    queues = (
        ", ".join(slurm["partitions"]) or "no partitions" if slurm["installed"] else "not on this machine"
    )
    made, free = "" if store["exists"] else " (not made yet)", size(store["free_bytes"])
    cores, memory = counted(busy["cores"], "core"), size(busy["free_bytes"])
    return [
        *_checked(f"Sandbox: {found['sandbox']} ({_layer_names(found['layers'])}).", {"problems": partial}),
        *([] if gaps else ["  A rehearsal can change no file, and reaches no server unless you allow it."]),
        f"  {_ALWAYS_OPEN} GPUs here: {', '.join(found['gpu_devices']) or 'none'}.",
        *_checked(f"Scratch: {room}.", scratch),
        *_checked(f"Libraries: {', '.join(installed)}.", {"problems": faults}),
        *_checked(f"Store: {store['path']}{made}, with {free} free.", store),
        *_checked(f"Load: {busy['average']:.1f}, with {cores} and {memory} of memory free.", busy),
        *_checked(f"Slurm: {queues}.", slurm),
    ]
