"""The process behind `logscope` and `python -m logscope`."""

import gc


def run() -> None:
    # Imports make many objects and no garbage: collecting among them is a fifth of a short command.
    gc.set_threshold(200_000)
    from logscope.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
