"""Queue a rehearsed script on a partition."""

from fptc_tui.errors import InputError
from fptc_tui.ui.core import Core
from fptc_tui.ui.forms.base import Field, Form, count, words


class SubmitForm(Form[bool]):
    HEADING = "Submit to Slurm"
    OFFERS_PARTITIONS = NEEDS_PARTITION = True
    FIELDS = (
        Field("cores", "Cores", "as many as pay their way if empty"),
        Field("time", "Time limit", "such as 2h; predicted if empty"),
        Field("mem", "Memory", "such as 16G; predicted if empty"),
        Field("options", "Options", "such as --account lab --qos long"),
    )

    def __init__(self, core: Core, command: list[str], folder: str | None) -> None:
        """`command` is the end of `submit`'s words: the script and its arguments."""
        super().__init__(core)
        self._command, self._folder = command, folder

    def _options(self) -> list[str]:
        self.value("cores", count)
        if not self.partition_words():
            raise InputError("Choose a partition.")
        given = (f"--{key}={self.text(key)}" for key in ("cores", "time", "mem") if self.text(key))
        return [*self.partition_words(), *given, *(self.value("options", words) or [])]

    def check(self) -> str:
        self._options()
        return "Enter prices it on a node, and queues it to really run."

    async def submit(self) -> bool:
        self.show_waiting("Pricing it on a node… Escape cancels.")
        await self.core.command("submit", *self._options(), *self._command, folder=self._folder)
        return True
