"""Where a job goes, and the user's own sbatch options for it."""

import re

from msgspec import Struct
from msgspec.structs import replace

from fptc_tui.errors import InputError

QUEUE_LIMIT_SECONDS = 600
NAMED_OPTIONS = "account", "qos", "constraint"  # which have options of our own, and go into sbatch lines
GPU_OPTIONS = "gres", "gpus"  # which go into sbatch lines too
_OURS = {
    "partition": "Use --partition.",
    "cpus-per-task": "Use --cores.",
    **dict.fromkeys(
        ("array", "wrap", "wait", "chdir", "clusters", "nodes", "ntasks"), "We set that ourselves."
    ),
    **dict.fromkeys(("parsable", "test-only", "quiet", "signal"), "We set that ourselves."),
}
_PLACING = "account", "qos", "constraint", "reservation", "nodelist", "exclude", "gres", "gpus", "wckey"


class Placement(Struct, frozen=True):
    """An option with no value is True."""

    partition: str
    options: dict[str, str | bool] = {}
    queue_limit: float = QUEUE_LIMIT_SECONDS
    setup: tuple[str, ...] = ()  # shell lines that run before Python

    def for_pricing(self) -> "Placement":
        """Return the same kind of node, without the real job's mail, output or dependencies."""
        kept = {key: value for key, value in self.options.items() if key.startswith(_PLACING)}
        return replace(self, options=kept)


def read_options(typed: list[str]) -> dict[str, str | bool]:
    options: dict[str, str | bool] = {}
    for text in typed:
        key, equals, value = text.strip().removeprefix("--").partition("=")
        if not re.fullmatch(r"[a-z][a-z-]+", key):
            raise InputError(f"{text!r} is no sbatch option. Write its long name, like mail-type=END.")
        if not value.isprintable():
            raise InputError(f"The value of {key} holds a line break or the like, which sbatch cannot read.")
        if key in _OURS:
            raise InputError(f"sbatch's --{key} cannot be passed on. {_OURS[key]}")
        options[key] = value if equals else True
    return options
