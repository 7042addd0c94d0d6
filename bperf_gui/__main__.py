from bperf_gui.cli.main import main

main()
