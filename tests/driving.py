"""Drive the app as a user would, and read its screen."""

import asyncio
import time

from textual.widgets import Input


def screen_text(app):
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips()) + "\n"


async def until(pilot, condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, screen_text(pilot.app)
        await asyncio.sleep(0.05)
    await pilot.pause()


async def see(pilot, text):
    await until(pilot, lambda: text in screen_text(pilot.app))


async def fill(pilot, **fields):
    for key, value in fields.items():
        pilot.app.screen.query_one(f"#{key}", Input).value = str(value)
    await pilot.pause()
