import gc
from typing import NoReturn


def main() -> NoReturn:
    # Imports make many objects and little garbage. By default, scanning them is a quarter of a command's time.
    gc.set_threshold(200_000)
    from synedrix import cli

    try:
        cli.main()
    finally:
        # Python would scan them all again, several times, on its way out.
        gc.freeze()


if __name__ == "__main__":
    main()
