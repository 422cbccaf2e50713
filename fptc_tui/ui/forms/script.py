"""Ask how long a script will take. The form gives the words of a `predict` command."""

from fptc_tui.errors import InputError
from fptc_tui.instrument.programs.finding import checked_program
from fptc_tui.instrument.programs.installed import MODULE_FLAG
from fptc_tui.text import parse_duration, parse_scale
from fptc_tui.ui.forms.base import Field, Form, words
from fptc_tui.ui.forms.predict import CORES, EFFORT, cores_words, effort_words

_NETWORK = {"denied": [], "until it trains": ["--allow-loading"], "allowed": ["--allow-network"]}
_TRUSTING = "go on regardless"


def _naming(text: str) -> list[str]:
    return text.split(None, 1) if text.startswith(f"{MODULE_FLAG} ") else [f"--script={text}"]


def _checked(text: str) -> object:
    first, *module = _naming(text)
    return checked_program(first if module else text, tuple(module))


class ScriptForm(Form[list[str]]):
    HEADING = "Rehearse a script"
    OFFERS_PARTITIONS = True
    FIELDS = (
        Field("script", "Script", "train.py, a notebook, or -m package.module", browse=True),
        Field("arguments", "Arguments", "as you would type them after it"),
        Field("deadline", "Deadline", "such as 2h"),
        Field("budget", "Budget", "the most that rehearsing may take; 2m if empty"),
        EFFORT,
        Field("scale", "Data ×", "such as 3, for three times the training data"),
        CORES,
        Field("network", "Network", choices=tuple(_NETWORK)),
        Field("trust", "Weak sandbox", choices=("refuse", _TRUSTING)),
    )

    def _words(self) -> list[str]:
        if not self.value("script", _checked):
            raise InputError("Name a Python script.")
        times = (key for key in ("deadline", "budget") if self.value(key, parse_duration))
        arguments = self.value("arguments", words)
        return [
            *_naming(self.text("script")),
            *([f"--scale={self.text('scale')}"] if self.value("scale", parse_scale) else []),
            *(f"--{key}={self.text(key)}" for key in times),
            *effort_words(self),
            *cores_words(self),
            *self.partition_words(),
            *_NETWORK[self.text("network")],
            *(["--trust"] if self.text("trust") == _TRUSTING else []),
            *(["--", *arguments] if arguments else []),
        ]

    def check(self) -> str:
        self._words()
        return "Enter runs it with stand-ins for its fits. Its writes go to a scratch folder."

    async def submit(self) -> list[str]:
        return self._words()
