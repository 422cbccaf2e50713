"""Puts the answers of `predict` into the store."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import msgspec

from fptc_store import Store, StoreError
from fptc_store.answers import KeptAnswer
from fptc_tui.data.options import is_file, path_of
from fptc_tui.log import swallowing
from fptc_tui.report.predictions import without_secrets
from fptc_tui.service.requests import ModelRequest, ScriptRequest
from fptc_tui.service.results import PredictResult
from fptc_tui.text import plain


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
        about = result.fingerprint, time.time(), kept.document(), data, result.subject
        asked = list(map(os.fsencode, typed)), os.fsencode(Path.cwd()), list(map(os.fsencode, script))
        more = (
            msgspec.Raw(result.basis.encoded()),
            list(map(plain, result.settings)),
            result.estimate.uncorrected,
        )
        store.answers.add(without_secrets(KeptAnswer(answer_id, *about, *asked, *more)))
        return kept
    return result
