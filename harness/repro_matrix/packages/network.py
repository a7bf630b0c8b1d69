"""The user's own index, proxy and certificate settings. Builders get them; images and checks never do."""

import configparser
import os
import re
import ssl
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests.utils

from repro_matrix.errors import ConfigError

PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
VARIABLE = re.compile(r"\$\{(\w+)\}")


def _setting(pip_key: str, *variables: str) -> str:
    """The first of these variables that is set, or else what pip's files say."""
    if value := next(filter(None, map(os.environ.get, variables)), None):
        return value
    user = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    files: list[str | Path] = ["/etc/pip.conf", os.path.expanduser("~/.pip/pip.conf"), user / "pip/pip.conf"]
    files += [Path(sys.prefix, "pip.conf"), os.environ.get("PIP_CONFIG_FILE", "")]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(files, encoding="utf-8")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise ConfigError(f"pip's configuration cannot be read. Correct it: {error}") from error
    return parser.get("install", pip_key, fallback="") or parser.get("global", pip_key, fallback="")


def certificates() -> Path:
    chosen = _setting("cert", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE")
    return Path(chosen or ssl.get_default_verify_paths().cafile or requests.utils.DEFAULT_CA_BUNDLE_PATH)


def patience() -> int:
    """The seconds that an index may stay silent for."""
    typed = _setting("timeout", "UV_HTTP_TIMEOUT", "PIP_TIMEOUT", "PIP_DEFAULT_TIMEOUT")
    return max(1, round(float(typed))) if re.fullmatch(r"\d{1,6}(\.\d*)?", typed) else 120


def proxies() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in PROXY_VARIABLES}


@dataclass(frozen=True)
class Indexes:
    extra: tuple[str, ...]
    default: str
    secrets: tuple[tuple[str, str], ...]
    """Each text that must not be shown, with what to show instead."""

    @classmethod
    def expand(cls, typed: Sequence[str], place: str) -> "Indexes":
        from pypi_simple import PYPI_SIMPLE_ENDPOINT  # slow, and needed only with a network

        names = [name for text in typed for name in VARIABLE.findall(text)]
        for name in names:
            if not os.environ.get(name):
                raise ConfigError(
                    f"{place}: its index needs the variable {name}, which is not set. Export it."
                )
        extra = [VARIABLE.sub(lambda found: os.environ[found[1]], text) for text in typed]
        extra += _setting("extra-index-url", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL").split()
        default = _setting("index-url", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
        secrets = [(os.environ[name].rstrip("/"), f"${{{name}}}") for name in names]
        urls = (*extra, default or PYPI_SIMPLE_ENDPOINT)
        for url in urls:
            if not re.fullmatch(r"https?://[^\s\[\]/]*(\[[0-9a-fA-F:]+\](:\d+)?)?(/\S*)?", url):
                raise ConfigError(
                    f"{place}: an index is not an http(s) address. Check `index` and pip's settings."
                )
            if token := urlsplit(url).password or urlsplit(url).username:
                secrets += [(token, "****"), (unquote(token), "****")]
        return cls(urls[:-1], urls[-1], tuple(secrets))

    def redact(self, text: str) -> str:
        for secret, stand_in in self.secrets:
            text = text.replace(secret, stand_in) if len(secret) > 3 else text
        return text
