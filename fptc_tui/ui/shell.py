"""What tabs and forms may ask of the app, which in turn imports them."""

import asyncio
from collections.abc import Callable
from typing import Any

from textual.app import App

from fptc_store import Store
from fptc_tui.text import plain
from fptc_tui.ui.core import EXPECTED, Core
from fptc_tui.ui.widgets.dialogs import Ask


class Shell(App[str]):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self.core = Core(store)

    def poll(self) -> None:
        """Look at the runner and the store now."""
        raise NotImplementedError

    def action_open(self, name: str) -> None:
        raise NotImplementedError

    def predict(self, words: list[str] | None) -> None:
        """Have the Predict tab ask, if there are words."""
        if words:
            self.core.question = words
            self.action_open("predict")

    def action_toggle_run(self) -> object:
        raise NotImplementedError

    def offer_to_resume(self) -> object:
        raise NotImplementedError

    def tell(self, text: str, failed: bool = False) -> None:
        self.notify(plain(text), severity="error" if failed else "information", markup=False, timeout=8)

    async def agrees(self, heading: str, text: str, refusal: str, deed: str) -> bool:
        """Ask a question of yes or no, from a worker. Enter refuses."""
        return await self.push_screen_wait(Ask(heading, text, {"n": refusal, "y": deed})) == "y"

    async def attempt(self, job: Callable[..., object], *arguments: Any) -> bool:
        """Run it off the screen's thread, and show an expected error as a message."""
        try:
            await asyncio.to_thread(job, *arguments)
        except EXPECTED as error:
            self.tell(str(error), failed=True)
            return False
        self.poll()
        return True
