import atexit
import gc
from typing import NoReturn


def main() -> NoReturn:
    # Imports make many objects and little garbage. By default, scanning them is a quarter of a command's time.
    gc.set_threshold(200_000)
    # Python would scan them all again, several times, on its way out.
    atexit.register(gc.freeze)
    from synedrix import cli

    cli.main()


if __name__ == "__main__":
    main()
