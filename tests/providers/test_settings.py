import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from pydantic import ValidationError

from quorum.compose import load_judge
from quorum.config.judge import JudgeConfig
from quorum.core.errors import QuorumError
from quorum.llm import prices
from quorum.llm.prices import PriceList
from quorum.llm.providers.base import Limits, Request, Usage
from quorum.llm.providers.faults import HttpError, classify, read_limits, read_retry_after
from quorum.llm.providers.registry import api_key_for, with_environment
from quorum.llm.tokens import worst_usage

ELSEWHERE = "http://127.0.0.1:1/v1"


def judge(provider="openai", model="m", name="j", **settings):
    return JudgeConfig(name=name, provider=provider, model=model, **settings)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({}, "real"),
        ({"base_url": "https://api.openai.com/v1/"}, "real"),
        ({"base_url": ELSEWHERE}, None),
        ({"base_url": ELSEWHERE, "name": "openai"}, "real"),
        ({"base_url": ELSEWHERE, "api_key_env": "OPENAI_API_KEY"}, "real"),
        ({"provider": "local", "base_url": ELSEWHERE}, None),
        ({"provider": "local", "base_url": ELSEWHERE, "api_key_env": "OTHER"}, "other"),
        ({"provider": "gemini"}, "google"),
    ],
)
def test_a_key_goes_only_where_the_user_sent_it(monkeypatch, settings, key):
    monkeypatch.setenv("OPENAI_API_KEY", "real\n")
    monkeypatch.setenv("GOOGLE_API_KEY", "google")
    monkeypatch.setenv("OTHER", "other")
    assert api_key_for(judge(**settings)) == key
    assert api_key_for(with_environment(judge(**settings))) == key


def test_the_address_travels_to_a_process_with_another_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", ELSEWHERE)
    resolved = with_environment(judge())
    monkeypatch.delenv("OPENAI_BASE_URL")

    assert with_environment(resolved).base_url == ELSEWHERE
    assert resolved.fingerprint == judge().fingerprint


@pytest.mark.parametrize(
    ("provider", "variables", "message"),
    [
        ("anthropic", {}, "ANTHROPIC_API_KEY is not set"),
        ("gemini", {"GEMINI_API_KEY": " "}, "GEMINI_API_KEY is not set"),
        ("openai", {"OPENAI_API_KEY": "secret\u200b"}, "Copy the key again"),
        ("openai", {"OPENAI_BASE_URL": "http://me:secret@127.0.0.1"}, "OPENAI_BASE_URL"),
        ("antropic", {}, "Did you mean 'anthropic'"),
        ("local", {}, "judge.j.base_url"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, provider, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(QuorumError, match=message) as caught:
        api_key_for(judge(provider))
    assert "secret" not in f"{caught.value} {caught.value.__context__}"


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "https://me:secret@127.0.0.1/v1"},
        {"base_url": "https://127.0.0.1/v1?key=secret"},
        {"base_url": "localhost:8000"},
        {"base_url": "http://localhost:port"},
        {"api_key_env": "sk-secret"},
        {"api_key_env": "AIzaSecret"},
    ],
)
def test_settings_that_would_store_a_secret_or_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError):
        judge(**settings)


def test_checking_keys_and_prices_imports_no_sdk():
    code = (
        "import sys, quorum.llm.providers.registry, quorum.llm.prices;"
        "assert not {'anthropic', 'openai', 'google.genai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["anthropic", "gemini", "openai"])
def test_defaults_have_a_price_and_low_effort_that_another_model_does_not_inherit(
    monkeypatch, name
):
    default = load_judge(name)
    assert (default.effort, default.temperature) == ("low", None)
    assert PriceList(default).cost(Usage(1000, 1000)) > 0

    monkeypatch.setenv(f"{name.upper()}_JUDGE_MODEL", "something-else")
    other = load_judge(name)
    assert (other.model, other.effort) == ("something-else", None)
    assert PriceList(other).cost(Usage(1000, 1000)) is None


@pytest.mark.parametrize(
    ("settings", "effort", "temperature"),
    [
        ({"model": "gpt-4o"}, None, 0),
        ({"model": "gpt-6-luna"}, "low", None),
        ({"model": "gpt-6-luna", "effort": None}, None, None),
        ({"model": "gpt-6-luna", "effort": "none", "temperature": 0.7}, "none", 0.7),
        ({"provider": "anthropic", "model": "claude-sonnet-4-6"}, None, 0),
        ({"provider": "local", "model": "gpt-6-luna"}, None, 0),
    ],
)
def test_effort_and_temperature_suit_the_model_and_survive_the_store(settings, effort, temperature):
    config = judge(**settings)
    assert (config.effort, config.temperature) == (effort, temperature)
    stored = JudgeConfig.model_validate_json(config.model_dump_json())
    assert stored.fingerprint == config.fingerprint


def test_the_fingerprint_covers_what_can_change_a_verdict_and_nothing_else():
    changes = {"model": "n", "effort": "high", "temperature": 0.7, "max_tokens": 9, "pack": 3}
    for key, value in (changes | {"revision": "2"}).items():
        assert judge().model_copy(update={key: value}).fingerprint != judge().fingerprint
    quicker = judge(rpm=9, concurrency=2, timeout=5, batch=True, base_url=ELSEWHERE)
    assert quicker.fingerprint == judge().fingerprint


@pytest.mark.parametrize(("model", "is_same"), [("default", False), ("qwen3:32b", True)])
def test_another_local_server_is_another_judge_unless_the_model_is_named(model, is_same):
    here, there = (
        judge("local", base_url=f"http://127.0.0.1:{port}", model=model) for port in (1, 2)
    )
    assert (here.fingerprint == there.fingerprint) == is_same


@pytest.mark.parametrize("n_input", [5000, 200_000, 272_000, 272_001, 900_000])
@pytest.mark.parametrize(
    ("provider", "price_id", "model"),
    [
        ("anthropic", "anthropic", "claude-sonnet-4-6"),
        ("gemini", "google", "gemini-3.8-flash"),
        ("openai", "openai", "gpt-6.1-terra"),
        ("openai", "openai", "gpt-4o"),
    ],
)
def test_costs_equal_those_of_genai_prices(provider, price_id, model, n_input):
    theirs = genai_prices.Usage(
        input_tokens=n_input, output_tokens=700, cache_read_tokens=1000, cache_write_tokens=500
    )
    expected = float(genai_prices.calc_price(theirs, model, provider_id=price_id).total_price)
    config, usage = judge(provider, model), Usage(n_input, 700, 1000, 500)

    assert PriceList(config).cost(usage) == pytest.approx(expected)
    assert PriceList(config, batch=True).cost(usage) == pytest.approx(expected / 2)
    empty = Request(None, (), 700)
    worst = worst_usage(empty, more_input=n_input - worst_usage(empty).input_tokens)
    assert PriceList(config).cost(worst) >= expected


def test_a_price_change_takes_effect_on_its_day(monkeypatch):
    def rate_at(*when):
        monkeypatch.setattr(prices.time, "time", datetime(*when, tzinfo=UTC).timestamp)
        return PriceList(judge("gemini", "gemini-3.8-flash")).rates().input

    assert (rate_at(2026, 12, 31, 23), rate_at(2027, 1, 1, 1)) == (0.75, 1.5)


def test_a_configured_price_comes_first_and_a_local_model_has_no_other():
    priced = judge(model="gpt-4o", price={"input": 1, "output": 2})
    assert PriceList(priced).cost(Usage(1_000_000, 500_000, cached_tokens=10)) == 2
    assert PriceList(judge("local", "gpt-4o")).cost(Usage(1, 1)) is None


@pytest.mark.parametrize("value", ["-1", "", "nan", "inf", "soon"])
def test_a_header_that_is_no_amount_is_absent(value):
    names = ("x-ratelimit-limit-requests", "x-ratelimit-remaining-tokens", "retry-after")
    headers = dict.fromkeys(names, value)
    assert (read_limits(headers), read_retry_after(headers)) == (Limits(), None)


def test_a_wait_hint_may_be_a_date():
    assert read_retry_after({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0


@pytest.mark.parametrize(
    ("status", "message", "headers", "kind"),
    [
        (400, "Your credit balance is too low to access the API.", {}, "fatal"),
        (429, "Your prepayment credits are depleted.", {}, "fatal"),
        (429, "organization_usage_limit_exceeded", {}, "fatal"),
        (429, "Check your plan and billing details.", {}, "rate_limit"),
        (400, "This model's maximum context length is 4096 tokens.", {}, "too_long"),
        (400, "The request exceeds the available context size.", {}, "too_long"),
        (408, "", {}, "server"),
        (409, "", {}, "server"),
        (410, "Gone", {}, "fatal"),
        (500, "", {"x-should-retry": "false"}, "fatal"),
    ],
)
def test_other_known_wordings(status, message, headers, kind):
    error = HttpError(status, {"error": {"message": message}}, headers)
    assert classify(error, judge(), None).kind == kind


def test_a_refused_call_without_a_key_says_why_none_was_sent():
    config = with_environment(judge(base_url=ELSEWHERE))
    assert "judge.j.api_key_env" in classify(HttpError(401, "No"), config, None).message
