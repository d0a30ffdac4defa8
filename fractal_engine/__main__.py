"""`python -m fractal_engine` is the `fractal` command."""

from .cli import main

if __name__ == "__main__":
    main()
