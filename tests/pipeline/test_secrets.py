"""Credentials reach no terminal and no file, and masking them changes no result."""

import asyncio
from base64 import b64encode
from urllib.parse import unquote

import pyarrow.parquet as pq
import pytest

from quorum.config.judge import Endpoint, JudgeConfig
from quorum.core.errors import QuorumError
from quorum.io.filesystems import filesystem_for
from quorum.judging.judge import open_judge
from quorum.llm.providers.base import Fault, Reply, Request
from quorum.llm.providers.faults import HttpError, classify
from quorum.llm.providers.registry import (
    PROVIDERS,
    BatchLimits,
    Registration,
    api_key_for,
    build_provider,
)
from quorum.store import Store
from tests.support.commands import command, write_outputs
from tests.support.judging import pairs
from tests.support.server import Inject

ENDPOINT = Endpoint(provider="local", model="served", base_url="http://127.0.0.1:9/v1")
BUCKET = "s3://b/x?endpoint_override=127.0.0.1:9&scheme=http&region=us-east-1"


def everything_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return "".join(
        str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else path.read_text()
        for path in files
    )


def test_a_short_key_that_a_401_echoes_is_nowhere(tmp_path, server, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "ourlabkey")
    server.faults = [Inject("bad_key")]
    data = write_outputs(tmp_path / "outputs.csv", items=4)
    result = command("run", *data, "judges=[openai]", f"store={tmp_path / 'store'}")
    shown = "".join([result.stdout, result.stderr, *capfd.readouterr()])
    stored = everything_in(tmp_path / "store")
    assert "provided: [key]" in shown and "provided: [key]" in stored
    assert "ourlabkey" not in shown + stored


@pytest.mark.parametrize(
    ("key", "said", "shown"),
    [
        ("e", "The token e has expired", "The token [key] has expired"),
        ("pw", "No route for ?auth=Bearer%20pw", "No route for ?auth=Bearer%20[key]"),
        ("a/b+c=", "Bad: a%2Fb%2Bc%3D, a\\/b+c=", "Bad: [key], [key]"),
        ("sk-0123456789", "X-Gateway-Auth was gate-pass", "X-Gateway-Auth was [key]"),
    ],
)
def test_an_error_loses_a_credential_of_any_length_and_no_other_word(monkeypatch, key, said, shown):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: was\nX-Gateway-Auth: Bearer gate-pass")
    assert classify(HttpError(500, said), ENDPOINT, key).message == f"500: {shown}"


@pytest.mark.parametrize(
    ("key", "reply", "stored"),
    [
        ("A", '{"winner": "A"}', None),
        ("password", "Enter your password.", None),
        ("Kindergarten", "Der Kindergarten ist zu.", None),
        ("ourlabkey", "Sent with ourlabkey.", "Sent with [key]."),
        ("pw", "pw: see Authorization: Bearer pw", "pw: see Authorization: Bearer [key]"),
    ],
)
def test_a_reply_loses_an_echoed_key_and_keeps_its_own_words(server, key, reply, stored):
    async def send():
        provider = build_provider(server.judge("local"), key)
        request = Request(None, (("user", "Translate: The kindergarten is closed."),), 50)
        try:
            return await provider.send(request)
        finally:
            await provider.close()

    server.chat = lambda call: reply
    assert asyncio.run(send()).text == (stored or reply)


class Echoing:
    """Another package's provider, which masks nothing."""

    def __init__(self, endpoint, api_key):
        self.echo = f"Sent with {api_key}."

    async def send(self, request):
        return Reply(self.echo, "done", None)

    async def submit(self, requests):
        self.ids = list(requests)
        return "batch-1"

    async def collect(self, batch_id):
        return dict.fromkeys(self.ids, Reply(self.echo, "done", None, self.echo))

    async def close(self):
        pass


class Refusing(Echoing):
    async def submit(self, requests):
        return Fault("fatal", self.echo)


class Losing(Echoing):
    async def collect(self, batch_id):
        return Fault("fatal", self.echo)


class Raising(Echoing):
    async def collect(self, batch_id):
        raise ValueError(self.echo)


@pytest.mark.parametrize(
    ("provider", "batch", "shown"),
    [
        ("Echoing", False, "Sent with [key]."),
        ("Echoing", True, "Sent with [key]."),
        ("Refusing", True, "Sent with [key]."),
        ("Losing", True, "Sent with [key]."),
        ("Raising", True, "raised ValueError"),
    ],
)
def test_a_provider_from_another_package_need_not_mask_what_it_returns(
    tmp_path, monkeypatch, caplog, provider, batch, shown
):
    entry = Registration(f"{__name__}:{provider}", "http://127.0.0.1:9", batch=BatchLimits(9, 9999))
    monkeypatch.setitem(PROVIDERS, "acme", entry)
    monkeypatch.setattr("quorum.judging.batches._QUIET_SECONDS", 0.001)
    config = JudgeConfig(name="acme", provider="acme", model="m", batch=batch)
    store = Store.open(str(tmp_path), create=True).for_run("run")

    async def ask():
        async with open_judge(config, "ourlabkey", store) as judge:
            return await judge.ask(pairs(1))

    seen = str(asyncio.run(ask())) + everything_in(tmp_path) + caplog.text
    assert shown in seen and "ourlabkey" not in seen


@pytest.mark.parametrize("written", ["hunter2", "hunter2%40home", "hunter2@home"])
def test_a_proxys_error_page_loses_its_password(monkeypatch, written):
    monkeypatch.setenv("http_proxy", f"http://me:{written}@127.0.0.1:9")
    header = b64encode(f"me:{unquote(written)}".encode()).decode()
    page = f"Proxy-Authorization: Basic {header} for me:{unquote(written)}"
    fault = classify(HttpError(503, page), ENDPOINT, None)
    assert fault.message == "503: Proxy-Authorization: Basic [key] for me:[key]"


@pytest.mark.parametrize(
    "proxy",
    ["http://me:hunter2/x@127.0.0.1:9", "http://me:hunter2@127.0.0.1:x", "me:hunter2://@127.0.0.1"],
)
@pytest.mark.parametrize("use", [lambda: api_key_for(ENDPOINT), lambda: filesystem_for(BUCKET)])
def test_an_unusable_proxy_is_refused_without_its_password(monkeypatch, proxy, use):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(QuorumError, match="HTTP_PROXY") as raised:
        use()
    assert "hunter2" not in str(raised.value)


def test_s3_takes_a_proxys_password_as_the_providers_do(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://me:hunter2@home@127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "")
    _, (settings,) = filesystem_for(BUCKET)[0].__reduce__()
    assert settings["proxy_options"]["password"] == "hunter2@home"


def test_a_password_in_the_address_of_a_file_is_refused_unseen(tmp_path):
    address = "s3://me:hunter2@bucket/a.csv?endpoint_override=127.0.0.1:9&region=us-east-1"
    result = command("run", f"dataset.path='{address}'", f"store={tmp_path / 'store'}")
    assert (result.returncode, "holds a password" in result.stderr) == (2, True)
    assert "hunter2" not in result.stdout + result.stderr


def test_a_credential_among_the_options_is_refused_unseen(tmp_path):
    data = write_outputs(tmp_path / "outputs.csv", items=4)
    store = tmp_path / "store"
    result = command("run", *data, "judge.chrf.options.api_key=hunter2", f"store={store}")
    assert (result.returncode, "is a credential" in result.stderr) == (2, True)
    assert "hunter2" not in result.stdout + result.stderr and not store.exists()
