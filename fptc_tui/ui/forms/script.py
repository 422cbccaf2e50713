"""Ask how long a script will take. The form gives the words of a `predict` command."""

from fptc_tui.errors import InputError
from fptc_tui.instrument.script import Script
from fptc_tui.text import parse_duration
from fptc_tui.ui.forms.base import Field, Form, words
from fptc_tui.ui.forms.predict import CORES, cores_words

_NETWORK = {"denied": [], "until it trains": ["--allow-loading"], "allowed": ["--allow-network"]}
_TRUSTING = "go on regardless"


class ScriptForm(Form[list[str]]):
    HEADING = "Rehearse a script"
    OFFERS_PARTITIONS = True
    FIELDS = (
        Field("script", "Script", "such as train.py", browse=True),
        Field("arguments", "Arguments", "as you would type them after it"),
        Field("deadline", "Deadline", "such as 2h"),
        Field("budget", "Budget", "the most that rehearsing may take; 2m if empty"),
        CORES,
        Field("network", "Network", choices=tuple(_NETWORK)),
        Field("trust", "Weak sandbox", choices=("refuse", _TRUSTING)),
    )

    def _words(self) -> list[str]:
        if not self.value("script", lambda name: Script.checked(name, ())):
            raise InputError("Name a Python script.")
        times = (key for key in ("deadline", "budget") if self.value(key, parse_duration))
        arguments = self.value("arguments", words)
        return [
            f"--script={self.text('script')}",
            *(f"--{key}={self.text(key)}" for key in times),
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
