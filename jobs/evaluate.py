"""`quorum run` for `ray job submit --working-dir . -- python jobs/evaluate.py KEY=VALUE ...`."""

import sys

from quorum.cli.app import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
