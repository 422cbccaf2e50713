import sys

if not sys.flags.safe_path:
    del sys.path[0]  # the working folder, whose files must not replace the modules that we import

from fptc_tui.cli import main

main()
