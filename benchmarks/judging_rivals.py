"""What judging.py measures Quorum against. It imports no Quorum: Inspect has its own environment.

python benchmarks/judging_rivals.py inspect|bare WORK.json
"""

import asyncio
import json
import os
import sys
from pathlib import Path


def winner(text):
    return json.loads(text)["results"][0]["winner"]


def bare(work, folder):
    """The SDK and nothing else: no limiter, retry, cache or store."""
    from openai import AsyncOpenAI

    shape = {"name": "judgments", "strict": True, "schema": work["schema"]}
    prompts, winners = iter(work["prompts"]), []

    async def worker(client):
        for prompt in prompts:
            reply = await client.chat.completions.create(
                model=work["model"],
                messages=[
                    {"role": "system", "content": work["system"]},
                    {"role": "user", "content": prompt},
                ],
                max_completion_tokens=work["max_tokens"],
                response_format={"type": "json_schema", "json_schema": shape},
            )
            winners.append(winner(reply.choices[0].message.content))

    async def run():
        async with AsyncOpenAI(max_retries=0) as client:
            await asyncio.gather(*(worker(client) for _ in range(work["concurrency"])))

    asyncio.run(run())
    return len(winners)


def inspect(work, folder):
    """Inspect at its leanest: each sample is one judge call, with no display."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ResponseSchema
    from inspect_ai.scorer import Score, mean, scorer
    from inspect_ai.util import JSONSchema

    @scorer(metrics=[mean()])
    def first_wins():
        async def score(state, target):
            return Score(value=int(winner(state.output.completion) == "A"))

        return score

    system = work["system"]
    samples = [
        Sample(input=[ChatMessageSystem(content=system), ChatMessageUser(content=prompt)])
        for prompt in work["prompts"]
    ]
    os.environ["LOOPBACK_BASE_URL"] = os.environ["OPENAI_BASE_URL"]
    os.environ["LOOPBACK_API_KEY"] = os.environ["OPENAI_API_KEY"]
    (log,) = inspect_ai.eval(
        inspect_ai.Task(dataset=samples, scorer=first_wins()),
        model=f"openai-api/loopback/{work['model']}",
        max_connections=work["concurrency"],
        max_tokens=work["max_tokens"],
        response_schema=ResponseSchema(name="judgments", json_schema=JSONSchema(**work["schema"])),
        display="none",
        log_dir=str(folder / "inspect-logs"),
    )
    if log.status != "success":
        sys.exit(str(log.error))
    return log.results.completed_samples


if __name__ == "__main__":
    path = Path(sys.argv[2])
    work = json.loads(path.read_text())
    judged = {"bare": bare, "inspect": inspect}[sys.argv[1]](work, path.parent)
    sys.exit(judged != len(work["prompts"]))
