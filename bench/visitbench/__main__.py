"""`python -m visitbench` is `bench`."""

from visitbench.cli.main import main

main()
