from lazarus_tasks.cli import main

main()
