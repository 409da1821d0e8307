"""`python -m worker` is the `expert-pool` command."""

from worker.cli import main

if __name__ == "__main__":
    main(prog_name="expert-pool")
