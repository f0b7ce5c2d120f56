"""Runs the server until it is ended. Its first line of output is JSON: `url`, `local_url`, `env`.

GET /counters gives each provider's counts, with `first_at` and `last_at` by time.monotonic().
DELETE /counters gives them and starts them again.
"""

import argparse
import asyncio
import json

from tests.support.server import PASSING, Inject, RateLimit, Server, always, by_length, replay


def configured():
    parser = argparse.ArgumentParser(prog="python -m tests.support.server", description=__doc__)
    add = parser.add_argument
    add("--port", type=int, default=0)
    add("--latency", type=float, default=0, help="seconds")
    add("--rate", type=float, help="calls a second for each provider")
    add("--burst", type=float, help="calls that the bucket holds")
    add("--headers", action="store_true", help="state the limit in each reply")
    add("--no-retry-after", action="store_true")
    add("--faulty", type=float, default=0, help="the share of replies with a passing fault")
    add("--replay", nargs=2, metavar=("FOLDER", "JUDGE"), help="replay recorded scores")
    add("--always", choices=["A", "B", "tie"], help="default: the longer output wins")
    add("--chat", default="Hello.", help="the reply to a request that holds no items")
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    policy = replay(*args.replay) if args.replay else by_length
    limit = RateLimit(args.rate, args.burst, None, args.headers, not args.no_retry_after)
    return Server(
        always(args.always) if args.always else policy,
        faults=[Inject(PASSING, share=args.faulty)] if args.faulty else [],
        latency=args.latency,
        rate_limit=limit if args.rate else None,
        chat=lambda call: args.chat,
        seed=args.seed,
        port=args.port,
        keep_log=False,
    )


async def serve(server):
    await server.start()
    addresses = {"url": server.url, "local_url": server.base_url("local"), "env": server.env}
    print(json.dumps(addresses), flush=True)
    await asyncio.Event().wait()


asyncio.run(serve(configured()))
