from dsh_steward.worker.cli.main import main

main()
