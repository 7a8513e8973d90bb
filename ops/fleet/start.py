"""Where a fleet's worker begins."""

import sys

if __name__ == "__main__":
    # As for `cardcrew run`: httpx and structlog would load these for nothing.
    sys.modules.update(dict.fromkeys(("rich", "pygments")))  # type: ignore[arg-type]
    from ops.fleet.worker import main

    main()
