"""The package of docs/providers.md, installed outside the checkout, adds a provider."""

import asyncio
import re
import tomllib
from pathlib import Path

import pytest

from quorum.config.judge import Endpoint
from quorum.core.errors import QuorumError
from quorum.llm.caller import Caller
from quorum.llm.metering import Meter
from quorum.llm.providers.base import Request
from quorum.llm.providers.registry import api_key_for, build_provider
from tests.support.server import Inject, Server

PAGE = (Path(__file__).parents[2] / "docs" / "providers.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("## Adding a provider")[2]
ACME = Endpoint(provider="acme", model="acme-large")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", SECTION, re.DOTALL)[1]


@pytest.fixture
def install(tmp_path, monkeypatch, new_packages):
    """Lays out the package as an installer does."""

    def with_entry_points(groups):
        (tmp_path / "quorum_acme.py").write_text(block("python"), encoding="utf-8")
        metadata = tmp_path / "quorum_acme-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: quorum-acme\nVersion: 1.0\n")
        lines = [f"[{g}]\n{n} = {t}\n" for g, points in groups.items() for n, t in points.items()]
        (metadata / "entry_points.txt").write_text("".join(lines))
        monkeypatch.syspath_prepend(tmp_path)

    return with_entry_points


def test_a_package_adds_a_provider_that_is_retried(install, monkeypatch):
    install(tomllib.loads(block("toml"))["project"]["entry-points"])
    monkeypatch.setenv("ACME_API_KEY", "dummy-acme-key")

    async def ask():
        provider = build_provider(ACME, api_key_for(ACME))
        reply = await Caller(Meter("acme", ACME), provider).call(
            Request(None, (("user", "Hi"),), 50)
        )
        await provider.close()
        return reply

    with Server(faults=[Inject("rate_limit", times=1)]) as server:
        monkeypatch.setenv("ACME_BASE_URL", server.base_url("local"))
        reply = asyncio.run(ask())

    assert (reply.stop, bool(reply.text), reply.usage.output_tokens > 0) == ("done", True, True)
    assert [(call.model, call.key) for call in server.log] == [("acme-large", "dummy-acme-key")] * 2


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("quorum_acme:Acme", "Point it at a Registration"),
        ("quorum_acme:NONE", "cannot be imported"),
    ],
)
def test_a_wrong_entry_point_is_named(install, target, said):
    install({"quorum.providers": {"acme": target}})
    with pytest.raises(QuorumError, match=said):
        api_key_for(ACME)
