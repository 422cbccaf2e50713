"""The command lines of a kept answer: as it was asked, under other conditions, and for its options."""

import os
import shlex
from collections.abc import Collection, Iterator

from fptc_store.answers import KeptAnswer
from fptc_tui.masking import MASK

_ONLY_OF_PREDICT = "--effort", "--format", "--deadline"


def _own_and_passed(answer: KeptAnswer) -> tuple[list[str], list[str]]:
    words = list(map(os.fsdecode, answer.words))
    end = words.index("--") if "--" in words else len(words)
    return words[:end], words[end:]


def _without(words: list[str], dropped: Collection[str]) -> Iterator[str]:
    """Leave out options that take a value. `--param KEY` names one parameter."""
    rest = iter(words)
    for word in rest:
        option, equals, value = word.partition("=")
        if not any(each.partition(" ")[0] == option for each in dropped):
            yield word
            continue
        value = value if equals else next(rest, "")
        if option not in dropped and f"{option} {value.partition('=')[0].strip()}" not in dropped:
            yield from [word] if equals else [word, value]


def _of_one_model(answer: KeptAnswer, own: list[str]) -> list[str]:
    """Keep only this answer's model, of a shortlist, with the parameters that it has."""
    if sum(word.partition("=")[0] == "--model" for word in own) < 2:
        return own
    is_search = "search" in answer.settings
    kept = _without(own, ["--model", "--param", *([] if is_search else ["--grid"])])
    params = (each for each in answer.settings if "=" in each)
    return [
        *kept,
        "--model",
        answer.document["model"],
        *(word for each in params for word in ("--param", each)),
    ]


def command_of(answer: KeptAnswer, changes: dict[str, str] | None = None) -> str:
    """Write the command that asks its question. `changes` gives options other values."""
    own, passed = _own_and_passed(answer)
    if changes:
        own = list(_without(_of_one_model(answer, own), changes))
        for key, value in changes.items():
            option, _, name = key.partition(" ")
            own += option, f"{name}={value}" if name else value
    return shlex.join(["fptc-tui", "predict", *own, *passed])


def plan_words(answer: KeptAnswer, deadline: float, cores: int | None) -> list[str] | None:
    """Give the arguments of `plan --options` for its model and its data, if they can be run again."""
    own, passed = _own_and_passed(answer)
    is_grown = any(word.partition("=")[0] == "--rows" for word in own)
    if not answer.data or is_grown or any(MASK in word for word in own):
        return None
    kept = _without(_of_one_model(answer, own), [*_ONLY_OF_PREDICT, *(["--cores"] if cores else [])])
    more = ["--options", f"--deadline={deadline:f}s", *([f"--cores={cores}"] if cores else [])]
    return [*(word for word in kept if word not in ("--json", "--no-save")), *more, *passed]
