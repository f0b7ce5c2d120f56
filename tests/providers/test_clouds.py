"""What the three clouds add to test_calls.py: credentials, paths, regions and prices."""

import asyncio
import json
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from quorum.compose import load_judge
from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.llm.destination import destination
from quorum.llm.prices import PriceList
from quorum.llm.providers.base import Request
from quorum.llm.providers.registry import api_key_for, build_provider, with_environment
from quorum.pipeline.doctor import examine
from tests.support.commands import command, report_of
from tests.support.server import Inject, Server
from tests.support.server.clouds import AWS_KEY_ID, AWS_SECRET, GOOGLE_TOKEN

KEY = "dummy-key-0123456789"
AWS = {"AWS_ACCESS_KEY_ID": AWS_KEY_ID, "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
AZURE = "https://acme.openai.azure.com"


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture(autouse=True)
def variables(monkeypatch, tmp_path):
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    # The SDK keeps one AWS session for each region, with the credentials that it first found.
    for name, module in list(sys.modules.items()):
        if name.startswith("anthropic._cloud_clients") and hasattr(module, "_get_session"):
            module._get_session.cache_clear()

    def set_all(**values):
        for name, value in values.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def service_account(server, tmp_path, variables):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "from-the-file",
        "client_email": "judge@example.invalid",
        "private_key": key.decode(),
        "token_uri": f"{server.url}/google/token",
    }
    (path := tmp_path / "account.json").write_text(json.dumps(account))
    variables(GOOGLE_APPLICATION_CREDENTIALS=str(path))


def send(judge, times=1):
    async def results():
        provider = build_provider(judge, api_key_for(judge))
        found = [await provider.send(Request(None, (("user", "Hi"),), 50)) for _ in range(times)]
        await provider.close()
        return found[-1]

    return asyncio.run(results())


def judge(provider, model, **settings):
    return JudgeConfig(name="j", provider=provider, model=model, **settings)


DEPLOYMENT = "/openai/deployments/my-judge/chat/completions?api-version=2025-04-01-preview"


@pytest.mark.parametrize(
    ("ending", "variable", "header", "path"),
    [
        ("", "AZURE_OPENAI_API_KEY", "api-key", DEPLOYMENT),
        ("/openai", "AZURE_OPENAI_AD_TOKEN", "Authorization", DEPLOYMENT),
        ("/openai/deployments/my-judge", "AZURE_OPENAI_API_KEY", "api-key", DEPLOYMENT),
        ("/openai/v1/", "AZURE_OPENAI_API_KEY", "Authorization", "/openai/v1/chat/completions"),
    ],
)
def test_azure_takes_each_form_of_its_address(server, variables, ending, variable, header, path):
    variables(AZURE_OPENAI_ENDPOINT=server.base_url("azure_openai") + ending, **{variable: KEY})
    assert send(judge("azure_openai", "my-judge")).stop == "done"
    (call,) = server.calls()
    assert (call.path, call.model) == (path, "my-judge")
    assert call.headers[header].endswith(KEY)


@pytest.mark.parametrize(
    ("base_model", "refuses", "sent"),
    [("gpt-6-luna", False, [1, 1]), ("gpt-6-luna", True, [1, 0, 0]), ("gpt-4.1", True, [0, 0])],
)
def test_azure_declines_paid_caching_where_it_can(server, variables, base_model, refuses, sent):
    variables(AZURE_OPENAI_API_KEY=KEY)
    refusal = {"error": {"message": "Unrecognized request argument: prompt_cache_options"}}
    server.error = lambda call, wait: (400, refusal, {})
    server.faults = [Inject("bad_parameter", when=lambda c: refuses and has_option(c))]

    def has_option(call):
        return call.body.get("prompt_cache_options") == {"mode": "explicit"}

    assert send(server.judge("azure_openai", base_model=base_model), times=2).stop == "done"
    assert list(map(has_option, server.calls())) == sent


def test_azure_signs_in_to_entra_id_without_a_key(server, variables, tmp_path):
    pytest.importorskip("azure.identity")
    token = json.dumps({"accessToken": KEY, "expires_on": 2**32})
    (az := tmp_path / "az").write_text(f"#!/bin/sh\necho '{token}'\n")
    az.chmod(0o700)
    assert "az login" in send(server.judge("azure_openai")).message

    variables(AZURE_TOKEN_CREDENTIALS="AzureCliCredential", PATH=str(tmp_path))
    server.chat = lambda call: call.key
    assert send(server.judge("azure_openai")).text == "[key]"
    assert [call.headers["Authorization"] for call in server.calls()] == [f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("model", "in_path"),
    [
        ("eu.anthropic.claude-haiku-4-5-v1:0", "eu.anthropic.claude-haiku-4-5-v1:0"),
        ("arn:aws:bedrock:eu-central-1:1:profile/x", "arn:aws:bedrock:eu-central-1:1:profile%2Fx"),
    ],
)
def test_bedrock_signs_for_its_region(server, variables, model, in_path):
    variables(**AWS, AWS_SESSION_TOKEN=KEY, AWS_BEARER_TOKEN_BEDROCK="")
    server.chat = lambda call: call.headers["X-Amz-Security-Token"]
    assert send(server.judge("bedrock", model=model)).text == "[key]"
    (call,) = server.calls()
    assert call.path == f"/model/{in_path}/invoke"
    assert "/eu-central-1/bedrock/aws4_request" in call.key
    assert call.headers["X-Amz-Security-Token"] == KEY


def test_bedrock_with_a_wrong_secret_is_told_to_sign_in(server, variables):
    variables(**AWS | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    fault = send(server.judge("bedrock"))
    assert (fault.kind, fault.suspect) == ("fatal", "account")
    assert "aws sso login" in fault.message


def test_bedrock_takes_region_and_credentials_from_a_profile(server, variables, tmp_path):
    settings = "".join(f"{name.lower()} = {value}\n" for name, value in AWS.items())
    (tmp_path / "config").write_text(f"[profile work]\nregion = eu-north-1\n{settings}")
    variables(AWS_CONFIG_FILE=str(tmp_path / "config"), AWS_PROFILE="work")
    assert send(server.judge("bedrock", region=None)).stop == "done"
    assert "/eu-north-1/bedrock/" in server.calls()[0].key


@pytest.mark.parametrize("name", ["bedrock", "vertex"])
def test_a_node_without_credentials_says_so(server, name):
    """An actor is given the key alone, and looks for the cloud's credentials itself."""

    async def result():
        provider = build_provider(server.judge(name), None)
        return await provider.send(Request(None, (("user", "Hi"),), 50))

    assert "no usable credentials" in asyncio.run(result()).message
    assert not server.log


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("vertex", "eu/publishers/google/models/gemini-3.8-flash:generateContent"),
        ("vertex_claude", "europe-west1/publishers/anthropic/models/claude-sonnet-5-6:rawPredict"),
    ],
)
def test_vertex_gets_one_token_for_a_service_account(
    server, service_account, variables, name, ending
):
    variables(GOOGLE_API_KEY="for-the-public-api")
    server.chat = lambda call: call.key
    assert send(server.judge(name, project=None), times=2).text == "[key]"
    path = f"/v1/projects/from-the-file/locations/{ending}"
    assert [(call.path, call.key) for call in server.calls()] == [(path, GOOGLE_TOKEN)] * 2
    assert server.counters["google"]["tokens"] == 1


@pytest.mark.parametrize("name", ["vertex", "vertex_claude"])
def test_a_revoked_service_account_is_told_to_sign_in(server, service_account, name):
    server.google_token = None
    assert "gcloud auth" in send(server.judge(name)).message


@pytest.mark.parametrize(
    ("name", "overrides", "environment", "said"),
    [
        ("azure_openai", [], {}, "AZURE_OPENAI_ENDPOINT"),
        ("azure_openai", [f"base_url={AZURE}"], {}, "name of a deployment"),
        ("bedrock", [], {}, "judge.bedrock.region or AWS_REGION"),
        ("bedrock", ["region=eu-west-1"], {}, "no AWS credentials"),
        ("bedrock", [], {"AWS_PROFILE": "absent"}, "ProfileNotFound"),
        ("bedrock", [], {"AWS_REGION": "eu.example.invalid/"}, "region"),
        ("bedrock", ["model=meta.llama3-70b"], {}, "serves Claude"),
        ("vertex", [], {}, "judge.vertex.region"),
        ("vertex", ["region=eu", "project=p"], {}, "gcloud auth application-default login"),
        ("vertex", ["region=eu", "api_key_env=T"], {"T": KEY}, "GOOGLE_CLOUD_PROJECT"),
    ],
)
def test_what_a_cloud_lacks_is_named_before_any_call(variables, name, overrides, environment, said):
    variables(**environment)
    with pytest.raises(QuorumError, match=said):
        api_key_for(load_judge(name, [f"judge.{name}.{each}" for each in overrides]))


CLAUDE, GPT = "anthropic.claude-sonnet-5-5", "gpt-6.1-terra"


@pytest.mark.parametrize(
    ("config", "usd"),
    [
        (judge("bedrock", f"global.{CLAUDE}"), 2),
        (judge("bedrock", f"eu.{CLAUDE}"), 2.2),
        (judge("bedrock", "eu.anthropic.claude-sonnet-5-6"), 2.2),
        (judge("bedrock", "arn:aws:bedrock:x", base_model="claude-sonnet-5-6"), 2.2),
        (judge("vertex", "claude-sonnet-5-6", region="global"), 2),
        (judge("vertex", "claude-haiku-4-5@20251001", region="eu"), 1.1),
        (judge("azure_openai", "mine", base_model=GPT), 1.2),
        (judge("azure_openai", GPT, region="global"), 1),
        (judge("azure_openai", "mine"), None),
        (judge("openai", GPT, base_url="https://eu.api.openai.com/v1"), 1.1),
        (judge("bedrock", f"eu.{CLAUDE}", price={"input": 3, "output": 3}), 3),
    ],
)
def test_a_region_costs_more_unless_the_price_is_set(config, usd):
    rates = PriceList(config).rates()
    assert (rates and rates.input) == pytest.approx(usd)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (judge("bedrock", f"eu.{CLAUDE}", region="eu-west-1"), "geography 'eu'"),
        (judge("bedrock", f"global.{CLAUDE}", region="eu-west-1"), "any region of the world"),
        (judge("bedrock", CLAUDE, region="eu-west-1"), "bedrock-runtime.eu-west-1.amazonaws.com"),
        (judge("vertex", "m", region="eu", project="p"), "aiplatform.eu.rep.googleapis.com"),
        (judge("vertex", "m", region="global", project="p"), "any region of the world"),
        (judge("azure_openai", "m", base_url=AZURE), "deployment's type"),
        (judge("openai", GPT, base_url="https://eu.api.openai.com/v1"), "region 'eu'"),
        (judge("anthropic", "m", base_url="https://api.anthropic.com"), "public API"),
        (judge("local", "m", base_url="http://[::1]:1/v1"), "on this machine"),
        (judge("local", "m", base_url="http://gpu.invalid/v1"), "not encrypted"),
    ],
)
def test_where_the_texts_go(config, words):
    assert words in destination(config)


def test_the_place_travels_to_another_process_and_is_no_part_of_the_key(variables, monkeypatch):
    variables(AWS_REGION="eu-west-3")
    located = with_environment(load_judge("bedrock"))
    monkeypatch.delenv("AWS_REGION")
    assert with_environment(located).base_url == "https://bedrock-runtime.eu-west-3.amazonaws.com"
    assert located.fingerprint == load_judge("bedrock").fingerprint


@pytest.mark.slow
def test_a_run_in_three_clouds(server, service_account, variables, tmp_path):
    variables(
        **AWS,
        AWS_REGION="eu-central-1",
        AWS_ENDPOINT_URL_BEDROCK_RUNTIME=server.base_url("bedrock"),
        AZURE_OPENAI_ENDPOINT=server.base_url("azure_openai"),
        AZURE_OPENAI_API_KEY=KEY,
        GOOGLE_VERTEX_BASE_URL=server.base_url("vertex"),
        GOOGLE_CLOUD_LOCATION="eu",
    )
    server.chat = lambda call: call.prompt + "!" * len(call.model)
    (sources := tmp_path / "sources.csv").write_text("source\nOne\nTwo\nThree\n")
    models = {"azure_openai": GPT, "bedrock": f"eu.{CLAUDE}", "vertex": "gemini-3.8-flash"}
    arguments = [
        *("dataset=file", f"dataset.path={sources}", "language=de", "budget_usd=5"),
        *(f"store={tmp_path / 'store'}", "run_id=run", "executor=local"),
        *(f"model.on_{p}.endpoint={{provider: {p}, model: {m}}}" for p, m in models.items()),
        f"models=[{','.join(f'on_{provider}' for provider in models)}]",
        *(f"judges=[{','.join(models)}]", f"judge.azure_openai.model={GPT}"),
    ]
    said = {each.subject: each.detail for each in examine(arguments)}
    assert "signed with AWS credentials" in said["judge bedrock"]
    assert "processed in eu, for the project from-the-file" in said["model on_vertex"]
    assert not server.log

    result = command("run", *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    costs = {row["provider"]: row["usd"] for row in report_of(tmp_path / "store")["cost"]}
    assert len(costs) == 6 and all(costs.values())
    stored = b"".join(f.read_bytes() for f in (tmp_path / "store").rglob("*") if f.is_file())
    assert not any(secret.encode() in stored for secret in (KEY, AWS_SECRET, GOOGLE_TOKEN))
