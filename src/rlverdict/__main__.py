from rlverdict.cli import main

main()
