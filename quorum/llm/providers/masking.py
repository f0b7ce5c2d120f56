"""Takes credentials out of what a server sends back, as that is printed and stored."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from quorum.core.proxies import proxy_secrets
from quorum.llm.providers.base import Fault, Reply, Request, Results

_MASK = "[key]"
_HEADER_VARIABLES = ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS")
_SECRET_HEADER = re.compile(r"^[\w-]*(?:auth|key|token|secret)[\w-]*:.*?(\S+)\s*$", re.I | re.M)
# A shorter key, such as "x" or "tie", may be any word of an answer.
_DISTINCT_LENGTH = 8
# So may these, which people give to servers that want no key.
_PLACEHOLDERS = ("anything", "password", "placeholder", "something", "whatever")
# What stands before a key that a server echoes, or before the password in an address.
_LABEL = (
    r"""(?i:bearer\s+|(?:api[ _-]?key(?: provided)?|authorization)[\\"']*\s*[:=][\s\\"']*"""
    r"|://[^\s:/]*:)"
)
# Not inside a word or a mask. An escape, as in "Bearer%20x", ends a word too.
_START, _END = r"(?:(?<![^\W_])|(?<=%..)|(?<=\\[nrt]))(?!(?<=\[)key\])", r"(?![^\W_])"


class MaskedProvider:
    """Wraps every provider, so that no reply, fault or exception passes on a credential."""

    def __init__(self, provider: Any, api_key: str | None) -> None:
        self._provider = provider
        self._secrets = _secrets(api_key)

    async def send(self, request: Request) -> Reply | Fault:
        try:
            return self._masked(await self._provider.send(request), request)
        except (Exception, SystemExit) as error:
            return _bug(error)

    async def submit(self, requests: Mapping[str, Request]) -> str | Fault:
        try:
            result = await self._provider.submit(requests)
            return self._masked_fault(result) if isinstance(result, Fault) else result
        except (Exception, SystemExit) as error:
            # The batch may exist all the same.
            return replace(_bug(error), kind="dropped")

    async def collect(self, batch_id: str) -> Results | Fault | None:
        try:
            results = await self._provider.collect(batch_id)
            if isinstance(results, Mapping):
                return {key: self._masked(result) for key, result in results.items()}
            return results and self._masked_fault(results)
        except (Exception, SystemExit) as error:
            return _bug(error)

    async def close(self) -> None:
        await self._provider.close()

    def _masked(self, result: Reply | Fault, request: Request | None = None) -> Reply | Fault:
        if isinstance(result, Fault):
            return self._masked_fault(result)
        texts = (result.text, result.model_version, result.reasoning)
        text, version, reasoning = (self._masked_text(str(t), request) if t else "" for t in texts)
        return replace(
            result, text=text, model_version=version or None, reasoning=reasoning or None
        )

    def _masked_fault(self, fault: Fault) -> Fault:
        return replace(fault, message=self._masked_text(fault.message, None))

    def _masked_text(self, text: str, request: Request | None) -> str:
        """A secret that may be an ordinary word is masked only after a label such as "Bearer"."""
        # A cloud's library obtains its tokens as the run goes on.
        if token := getattr(self._provider, "current_key", None):
            self._secrets.add(token)
        for secret in _longest_first(self._secrets):
            if (spelt := _spellings(secret)).search(text):
                label, end = (_LABEL, _END) if _may_be_a_word(secret, request) else ("", "")
                text = re.sub(f"({label}){spelt.pattern}{end}", rf"\1{_MASK}", text)
        return text


def masked_error(text: str, api_key: str | None) -> str:
    """A server's error without secrets of any length, unless one is only part of another word."""
    for secret in _longest_first(_secrets(api_key)):
        start, end = ("", "") if len(secret) >= _DISTINCT_LENGTH else (_START, _END)
        text = re.sub(start + _spellings(secret).pattern + end, _MASK, text)
    return text


def _bug(error: BaseException) -> Fault:
    """Only the error's class is named, as its message may quote the key."""
    problem = f"its provider raised {type(error).__name__}, which is a bug. Report it."
    return Fault("fatal", problem, answered=True, suspect="setting")


def _may_be_a_word(secret: str, request: Request | None) -> bool:
    if len(secret) < _DISTINCT_LENGTH or secret.lower() in _PLACEHOLDERS:
        return True
    asked = (request.system, request.messages, request.schema) if request else ()
    return secret.lower() in repr(asked).lower()


def _secrets(api_key: str | None) -> set[str]:
    """The key, the credentials in custom headers, and the proxies' passwords."""
    headers = "\n".join(os.environ.get(name, "") for name in _HEADER_VARIABLES)
    return {api_key or "", *_SECRET_HEADER.findall(headers), *proxy_secrets()} - {""}


def _longest_first(secrets: Iterable[str]) -> list[str]:
    return sorted(secrets, key=len, reverse=True)


@lru_cache(maxsize=64)
def _spellings(secret: str) -> re.Pattern[str]:
    """Matches the secret as it is, and as a URL or JSON holds it."""
    forms = dict.fromkeys((secret, quote(secret, safe=""), secret.replace("/", r"\/")))
    return re.compile(f"(?:{'|'.join(map(re.escape, forms))})")
