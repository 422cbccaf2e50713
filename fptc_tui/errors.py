"""Expected errors. Each message gives the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class FptcError(Exception):
    exit_status = 1


class InputError(FptcError, ValueError):
    exit_status = 2


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choices nearest to a mistyped word."""
    by_lower = {choice.lower(): choice for choice in choices}
    word = word.lower()
    near = get_close_matches(word, by_lower, n=3, cutoff=0.5) or [c for c in by_lower if word in c][:3]
    if near:
        return "Did you mean " + " or ".join(repr(by_lower[name]) for name in near) + "?"
    shown = ", ".join(repr(choice) for choice in list(by_lower.values())[:12])
    return f"The choices are {shown}{', …' if len(by_lower) > 12 else '.'}"
