"""`python -m oamlink` is the `oamlink` command."""

from oamlink.cli.main import main

if __name__ == "__main__":
    main()
