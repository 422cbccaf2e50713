"""The file that `watch` has Python run. `-m` puts the working folder on our path, and `-P` would last."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]
    loaded = set(sys.modules)
    from fptc_tui.instrument.hiding import UNSEEN
    from fptc_tui.live.watch.run import main

    with UNSEEN:
        main(loaded)
