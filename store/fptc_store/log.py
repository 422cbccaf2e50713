"""The logger of both packages. It is outside `logging`'s tree, which belongs to the user's program."""

import logging

LOG = logging.Logger("fptc-tui", logging.CRITICAL)
