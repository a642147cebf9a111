from reflection_guard.cli import main

main()
