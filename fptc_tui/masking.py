"""Masks what looks like a password, a token or a key, before it is stored, shown or exported."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec

from fptc_tui.warning import CodedWarning

MASK = "***"
_ALWAYS = {"password", "passwd", "passphrase", "secret", "apikey", "pgpassword", "credential", "credentials"}
_AS_LAST_WORD = {"pass", "pwd", "pw", "token", "key", "auth", "authorization", "sig", "signature"}
_NAMES_A_PLACE = {"file", "path", "dir", "env", "name", "id"}
# Keys of tables and tokens of vocabularies.
_OF_DATA = {
    *("sort", "join", "merge", "group", "primary", "foreign", "index", "label", "target", "metric", "cache"),
    *("partition", "pad", "eos", "bos", "unk", "sep", "cls", "mask", "max", "per", "second", "single"),
}
_KEPT = {
    "evidence",
    "kind",
    "warning_codes",
    "method",
    "sandbox",
    "place",
    "file",
    "writes",
}  # our own words, and paths that are read again
_NO_SECRETS = {"", "None", "True", "False", "VALUE"}
_SHORTEST_RECOGNISED = 4  # a shorter secret would be found in every text
_IN_A_URL = re.compile(r"(?<=://)[^\s/:@]*:(?P<secret>[^\s]+)(?=@[^\s@]*(?:\s|$))")
_BY_ITS_FORM = re.compile(
    r"\b(?P<secret>(?:sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza)[\w-]{16,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?<=Bearer )[\w.~+/=-]{8,})"
)
_NAMED = re.compile(r"""(?<![\w.-])(?P<name>[\w.-]{1,80})(?:\s*=\s*|["']\s*:\s*|:\s*(?=["']))(?=[^\s=])""")
_VALUE = re.compile(r"""[bfr]?"(?P<double>[^"]*)|[bfr]?'(?P<single>[^']*)|(?P<bare>[^\s,;&"')}\]]*)""")


@cache
def is_secret(name: str) -> bool:
    """Say whether the name of an option, a parameter or a variable is that of a secret."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition("__")[2]).lower())
    if not words or words[-1] in _NAMES_A_PLACE:
        return False
    by_last = words[-1] in _AS_LAST_WORD and _OF_DATA.isdisjoint(words[-2:-1])
    return by_last or any(word.endswith(tuple(_ALWAYS)) for word in words)


def _spans(text: str) -> list[tuple[int, int]]:
    spans = [
        found.span("secret") for pattern in (_IN_A_URL, _BY_ITS_FORM) for found in pattern.finditer(text)
    ]
    for named in _NAMED.finditer(text):
        if is_secret(named["name"]) and (value := _VALUE.match(text, named.end())) and value.lastgroup:
            spans += [value.span(value.lastgroup)] if value[value.lastgroup] not in _NO_SECRETS else []
    return spans


def _word_spans(words: Sequence[str]) -> list[list[tuple[int, int]]]:
    """Find the secrets in each word of a command. A value after `=` runs to the word's end."""
    found = []
    for before, word in zip(("", *words), words, strict=False):
        follows_option = re.fullmatch(r"-[\w.-]+", before) and is_secret(before) and not word.startswith("--")
        option = re.match(r"(?:--(?:param|grid)=)?(?P<name>[-+\w.]+)=(?!\S*\s+\w+=)", word)
        if follows_option and word:
            found.append([(0, len(word))])
        elif option and is_secret(option["name"]) and word[option.end() :] not in _NO_SECRETS:
            found.append([(option.end(), len(word))])
        else:
            found.append(_spans(word))
    return found


def _covered(text: str, spans: Iterable[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        pieces += [text[done:start], MASK] if start >= done else []
        done = max(done, end)
    return "".join(pieces) + text[done:]


def mask_words(words: Sequence[str]) -> list[str]:
    return [_covered(word, spans) for word, spans in zip(words, _word_spans(words), strict=True)]


def secrets_in(words: Sequence[str]) -> list[str]:
    """List the secrets in a command and in the environment, so that they can be masked wherever they show."""
    typed = [
        word[start:end] for word, spans in zip(words, _word_spans(words), strict=True) for start, end in spans
    ]
    inherited = [value for name, value in os.environ.items() if is_secret(name) and value[:1] != "/"]
    return sorted(
        {each for each in typed + inherited if len(each) >= _SHORTEST_RECOGNISED}, key=len, reverse=True
    )


def mask_text(text: str, known: Iterable[str] = ()) -> str:
    for secret in known:
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return _covered(text, _spans(text))


def mask_value(name: str, value: str) -> str:
    """Mask a parameter's value, which is given as text."""
    return MASK if is_secret(name) and value not in _NO_SECRETS else mask_text(value)


def mask_params(params: Mapping[str, str]) -> dict[str, str]:
    return {name: mask_value(name, value) for name, value in params.items()}


def masked(value: Any, known: Sequence[str] = ()) -> Any:
    """Mask every text in a document, a dataclass or a Struct, however deep it is."""
    if isinstance(value, CodedWarning):
        return CodedWarning(value.code, mask_text(value, known))
    if isinstance(value, str):
        return mask_text(value, known)
    if type(value) in (list, tuple):
        return type(value)(masked(each, known) for each in value)
    if isinstance(value, dict):
        return {key: each if key in _KEPT else masked(each, known) for key, each in value.items()}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.replace(value, **masked(msgspec.structs.asdict(value), known))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        return dataclasses.replace(value, **masked(fields, known))
    return value
