"""Where a fleet's worker begins."""

from ops import lean

if __name__ == "__main__":
    lean.begin()
    from ops.fleet.worker import main

    main()
