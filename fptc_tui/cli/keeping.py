"""The answers of `predict`, into the store."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import msgspec

from fptc_store import Store, StoreError
from fptc_store.answers import KeptAnswer
from fptc_tui.cli.answers import Result
from fptc_tui.data.options import is_file, path_of
from fptc_tui.report.predictions import without_secrets
from fptc_tui.text import plain


def _typed_words() -> list[bytes]:
    """Those after `predict`, without what the app adds."""
    words = sys.argv[sys.argv.index("predict") + 1 :] if "predict" in sys.argv else []
    return [os.fsencode(word) for word in (words[1:] if words[:1] == ["--json"] else words)]


def keep(store: Store, answers: list[Result], data: str | None, script: list[str]) -> None:
    """The answer is what was asked for, so a store that cannot be written only loses its copy."""
    label = data and plain(path_of(data).name if is_file(data) else data)
    with suppress(StoreError, OSError, UnicodeEncodeError):
        asked = _typed_words(), os.fsencode(Path.cwd()), list(map(os.fsencode, script))
        for told in answers:
            about = told.fingerprint, time.time(), told.document, label, told.subject
            more = msgspec.Raw(told.basis), list(map(plain, told.settings))
            store.answers.add(without_secrets(KeptAnswer(uuid4().hex[:12], *about, *asked, *more)))
