"""What a command tells the app, which runs it in a process of its own to keep scikit-learn out."""

from msgspec import Struct


class CommandReply(Struct):
    output: str = ""
    error: str | None = None
