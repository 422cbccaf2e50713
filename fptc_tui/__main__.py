from fptc_tui.cli import main

main()
