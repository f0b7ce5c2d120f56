"""Gateways, other servers, and proxies on the way."""

import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.llm.prices import PriceList
from quorum.llm.providers.base import Fault, Request
from quorum.llm.providers.registry import api_key_for, build_provider
from quorum.store import Store
from tests.support.commands import command, report_of, write_outputs
from tests.support.server import Inject, Server

OPENROUTER = "https://openrouter.ai/api/v1"


def judge(provider, model="m", **settings):
    return JudgeConfig(**{"name": "j", "provider": provider, "model": model} | settings)


def send(config):
    async def result():
        provider = build_provider(config, "dummy-key-0123456789")
        found = await provider.send(Request(None, (("user", "Hi"),), 50))
        await provider.close()
        return found

    return asyncio.run(result())


@contextmanager
def answering(status, body):
    """A server that gives one answer to everything. Yields its address and the paths asked for."""
    data, paths = (body if isinstance(body, str) else json.dumps(body)).encode(), []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            paths.append(self.path)
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data)

        do_GET = do_HEAD = do_POST = do_PUT = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


@pytest.mark.parametrize(
    ("config", "effort", "temperature", "usd"),
    [
        (judge("openai", "openai/gpt-6-luna"), "low", None, 0.1),
        (judge("local", "openai/gpt-6-luna"), "low", None, 0.1),
        (judge("local", "openai/gpt-oss-20b"), None, 0, None),
        (judge("local", "fast", base_model="gpt-4o"), None, 0, 2.5),
        (judge("local", "bedrock/us.anthropic.claude-sonnet-5-6"), "low", None, 2.2),
        (judge("local", "anthropic/claude-sonnet-5.6", base_url=OPENROUTER), "low", None, 2),
        (judge("local", "qwen/qwen3-32b", base_url=OPENROUTER), None, 0, 0.14),
        (judge("gemini", "models/gemini-2.5-flash"), None, 0, 0.3),
        (judge("anthropic", "claude-haiku-5-5"), "low", None, 0.1),
        (judge("anthropic", "claude-fable-5-2"), "low", None, 8),
    ],
)
def test_a_model_is_known_behind_a_prefix_or_an_alias(config, effort, temperature, usd):
    rates = PriceList(config).rates()
    assert (config.effort, config.temperature) == (effort, temperature)
    assert (rates and rates.input) == pytest.approx(usd)


def test_the_time_limit_grows_with_the_effort_unless_it_is_set():
    efforts = [judge("openai", effort=effort).timeout for effort in ("low", "high", "max")]
    assert efforts == [180, 600, 1200]
    assert judge("openai", effort="max", timeout=5).timeout == 5


def chat(finish_reason="stop", **message):
    return {"choices": [{"message": message, "finish_reason": finish_reason}]}


def error(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (200, {"error": "Unexpected endpoint or method. (POST /chat/completions)"}, "setting"),
        (200, error("Insufficient credits", code=402), "account"),
        (200, error("No quota", type="insufficient_quota", code=None), "account"),
        (200, error("Slow down", code="429"), "rate_limit"),
        (200, error("Something new"), "server"),
        (200, {"choices": [{"error": {"code": 502, "message": "Lost"}, "message": {}}]}, "server"),
        (200, chat("abort", content="Half a"), "server"),
        (200, chat("eos", content="Whole") | {"error": None}, "done"),
        (400, error("Budget has been exceeded!", type="budget_exceeded"), "account"),
        (400, error("litellm.ContextWindowExceededError: too much"), "too_long"),
        (400, error("Invalid model name passed in model=m"), "setting"),
        (400, error("Bad input: 'Your credit balance', 'usage limits'"), "request"),
        (400, error("Refused", code="cyber_policy"), "refused"),
        (400, error("Refused", code="bio_policy"), "refused"),
        (400, error("Could not finish: max_tokens or model output limit was reached"), "truncated"),
        (403, error("Your input was flagged for violence", code=403), "refused"),
        (403, "<html>Blocked by the firewall</html>", "request"),
        (404, {"error": "model 'm' not found, try pulling it first"}, "setting"),
        (418, "", "request"),
    ],
)
def test_the_answers_of_gateways_and_other_servers(status, body, expected):
    with answering(status, body) as (url, _):
        result = send(judge("local", base_url=url))
    kind = result.kind if isinstance(result, Fault) else result.stop
    assert (result.suspect if kind == "fatal" else kind) == expected


@pytest.mark.parametrize(
    "message",
    [
        {"content": "Ja", "reasoning": "Hm"},
        {"content": "Ja", "reasoning": None, "reasoning_content": "Hm"},
        {"content": "Ja", "reasoning_details": [{"text": "Hm"}, {"data": "encrypted"}]},
        {"content": [{"thinking": [{"text": "Hm"}]}, {"type": "text", "text": "Ja"}]},
    ],
)
def test_reasoning_is_kept_apart_wherever_a_server_puts_it(message):
    with answering(200, chat(**message)) as (url, _):
        reply = send(judge("local", base_url=url))
    assert (reply.text, reply.reasoning) == ("Ja", "Hm")


@pytest.mark.parametrize(
    ("provider", "name", "is_sent"),
    [
        ("openai", "openai", True),
        ("openai", "j", False),
        ("local", "j", False),
        ("azure_openai", "j", False),
        ("anthropic", "anthropic", True),
        ("anthropic", "j", False),
    ],
)
def test_the_headers_for_a_provider_go_only_where_its_key_would(
    monkeypatch, provider, name, is_sent
):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: Bearer private")
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "private")
    with Server() as server:
        assert send(server.judge(provider, name=name)).stop == "done"
    assert ("private" in str(list(server.calls()[0].headers.values()))) == is_sent


@pytest.mark.parametrize(("fault", "status"), [("in_reasoning", 0), ("empty", 1)])
def test_a_run_whose_judge_answered_nothing_fails(tmp_path, fault, status):
    data = write_outputs(tmp_path / "outputs.csv", items=3)
    with Server(faults=[Inject(fault)]) as server:
        where = [f"judge.local.base_url={server.base_url('local')}", f"store={tmp_path / 's'}"]
        result = command("run", *data, *where, "judges=[local]", "run_id=run", "executor=local")
    assert result.returncode == status
    assert ("answered nothing" in str(report_of(tmp_path / "s")["problems"])) == bool(status)


def test_a_socks_proxy_is_taken_or_its_address_refused(monkeypatch):
    with answering(200, "") as (url, _):
        config = judge("local", base_url=url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("all_proxy", url.replace("http", "socks5"))
    assert send(config).kind == "unreachable"
    monkeypatch.setenv("all_proxy", url.replace("http", "socks"))
    with pytest.raises(QuorumError, match="socks5://"):
        api_key_for(config)


@pytest.mark.parametrize("no_proxy", ["", "127.0.0.1"])
def test_s3_takes_the_proxy_and_names_an_expired_token(monkeypatch, no_proxy):
    expired = "<Error><Code>ExpiredToken</Code><Message>It has expired.</Message></Error>"
    with answering(400, expired) as (s3, direct), answering(400, expired) as (proxy, proxied):
        variables = {"http_proxy": proxy, "no_proxy": no_proxy, "AWS_ACCESS_KEY_ID": "dummy"}
        for name, value in (variables | {"AWS_SECRET_ACCESS_KEY": "dummy"}).items():
            monkeypatch.setenv(name, value)
        store = Store(f"s3://b/x?endpoint_override={s3[7:]}&scheme=http&region=us-east-1")
        with pytest.raises(QuorumError, match="sign in again"):
            store.exists()
    assert (bool(direct), bool(proxied)) == (bool(no_proxy), not no_proxy)
