"""`quorum smoke` for `ray job submit --working-dir . -- python jobs/smoke.py KEY=VALUE ...`."""

import sys

from quorum.cli.app import main

if __name__ == "__main__":
    main(["smoke", *sys.argv[1:]])
