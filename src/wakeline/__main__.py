"""Where the `wakeline` command begins."""

import gc


def main() -> None:
    # Imports and ingest make many objects and few cycles. So this comes before any import.
    gc.set_threshold(50_000, 20, 20)
    from wakeline.cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    main()
