from tagdrift.cli import main

main()
