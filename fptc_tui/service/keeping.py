"""Puts the answers of `predict` into the store."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import msgspec

from fptc_store import Store, StoreError
from fptc_store.answers import KeptAnswer
from fptc_tui.data.options import is_file, path_of
from fptc_tui.instrument.script import line_at
from fptc_tui.log import swallowing
from fptc_tui.masking import mask_text
from fptc_tui.report.predictions import without_secrets
from fptc_tui.report.time_tree import source_key
from fptc_tui.service.requests import ModelRequest, ScriptRequest
from fptc_tui.service.results import PredictResult
from fptc_tui.text import plain
from fptc_tui.tree import Node

_LONGEST_SOURCE = 120


def _sources(branches: Sequence[Node]) -> Iterator[tuple[str, str]]:
    for each in branches:
        if each.file and each.line and not each.file.endswith(".ipynb"):  # whose own lines are JSON
            line = " ".join(line_at((each.file, each.line)).split())
            yield source_key(vars(each)), plain(mask_text(line))[:_LONGEST_SOURCE]
        yield from _sources(each.parts)


def _question(answer: KeptAnswer) -> tuple[object, ...]:
    """Return what two tries at one question have in common, whatever their budgets and permissions."""
    told = (answer.document.get(key) for key in ("model", "rows", "features", "partition", "scale"))
    return answer.folder, answer.script, answer.data, answer.settings, *told


def _add(store: Store, answer: KeptAnswer) -> None:
    """Add it, in the place of any earlier try that gave no complete answer."""
    earlier = store.answers.of_host(answer.fingerprint)
    store.answers.add(answer)
    for each in earlier:
        if not each.document["complete"] and _question(each) == _question(answer):
            store.answers.remove(each)


def keep(
    store: Store, request: ModelRequest | ScriptRequest, result: PredictResult, typed: Sequence[str]
) -> PredictResult:
    """Return the result with its id. A store that cannot be written only loses its copy."""
    data, script = None, []
    if isinstance(request, ScriptRequest):
        script = list(request.words)
    elif request.data:
        data = plain(path_of(request.data).name if is_file(request.data) else request.data)
    kept = replace(result, id=(answer_id := uuid4().hex[:12]))
    with swallowing("keeping an answer", StoreError, OSError, UnicodeEncodeError):
        answer = KeptAnswer(
            answer_id,
            result.fingerprint,
            time.time(),
            kept.document(),
            data,
            result.subject,
            words=list(map(os.fsencode, typed)),
            folder=os.fsencode(Path.cwd()),
            script=list(map(os.fsencode, script)),
            basis=msgspec.Raw(result.basis.encoded()),
            settings=list(map(plain, result.settings)),
            uncorrected=result.estimate.uncorrected,
            sources=dict(_sources(result.estimate.tree)),
        )
        _add(store, without_secrets(answer))
        return kept
    return result
