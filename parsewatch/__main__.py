from parsewatch.cli import main

main()
