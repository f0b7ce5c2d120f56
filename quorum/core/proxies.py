"""The proxies that the environment names in HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY."""

import re
from base64 import b64encode
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from quorum.core.errors import QuorumError

_KINDS = ("http", "https", "all")
_ADDRESS = re.compile(
    r"(?:(?P<scheme>https?|socks5h?)://)?(?:(?P<login>[^/?#]*)@)?"
    r"(?P<host>(?:[\w.-]+|\[[\w:.]+\])(?::\d*)?)(?:/[\w./-]*)?",
    re.IGNORECASE,
)


def check_proxies() -> None:
    """An HTTP client cannot be built beside an unusable proxy, even for another address."""
    proxies = getproxies()
    for kind in _KINDS:
        if kind in proxies and proxies.get("no") != "*":
            _parsed(kind, proxies[kind])


def http_proxy_for(url: str) -> str | None:
    """The HTTP proxy to take to this address, if any, with its login percent-encoded."""
    proxies, parts = getproxies(), urlsplit(url)
    kind = parts.scheme if parts.scheme in proxies else "all"
    if kind not in proxies or proxies[kind].startswith("socks") or proxy_bypass(parts.netloc):
        return None
    scheme, login, host = _parsed(kind, proxies[kind]).groups()
    login = f"{quote(unquote(login), safe=':')}@" if login else ""
    return f"{scheme or 'http'}://{login}{host}"


def proxy_secrets() -> set[str]:
    """Each proxy's password: as written, decoded, and as its Proxy-Authorization header has it."""
    secrets = set()
    for address in filter(None, map(getproxies().get, _KINDS)):
        login = address.split("://", 1)[-1].rpartition("@")[0]
        if password := login.partition(":")[2]:
            header = b64encode(unquote(login).encode(errors="replace")).decode()
            secrets |= {password, unquote(password), header}
    return secrets


def _parsed(kind: str, address: str) -> re.Match[str]:
    """The libraries' own errors quote the address, and so its password."""
    if match := _ADDRESS.fullmatch(address.strip()):
        return match
    raise QuorumError(
        f"{kind.upper()}_PROXY (or {kind}_proxy) is not a proxy's address. Write socks5://, "
        "http:// or https:// and HOST:PORT, with any / ? or # in a password percent-encoded, "
        "or unset it."
    )
