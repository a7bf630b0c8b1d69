"""The user's own index, proxy and certificate settings. Builders get them; images and checks never do."""

import configparser
import os
import re
import ssl
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import platformdirs
import requests.utils
from pydantic import BaseModel, Field, ValidationError

from repro_matrix.errors import ConfigError
from repro_matrix.spec.checkout import read_toml

PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
VARIABLE = re.compile(r"\$\{(\w+)\}")


def _user_config() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _system_configs() -> list[Path]:
    return [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]


def _setting(pip_key: str, *variables: str) -> str:
    """The first of these variables that is set, or else what pip's files say."""
    if value := next(filter(None, map(os.environ.get, variables)), None):
        return value
    # A later file wins. On macOS, platformdirs names the folders under Library.
    folders = [*(folder / "pip" for folder in _system_configs()), platformdirs.site_config_path("pip")]
    folders += [Path("/etc"), Path(os.path.expanduser("~/.pip")), _user_config() / "pip"]
    folders += [platformdirs.user_config_path("pip"), Path(sys.prefix)]
    files = [*(str(folder / "pip.conf") for folder in folders), os.environ.get("PIP_CONFIG_FILE", "")]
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


class _UvIndex(BaseModel):
    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False
    """uv uses it only for the packages that a project sends to it."""


class _UvSettings(BaseModel):
    """What one of uv's files says of indexes."""

    index: list[_UvIndex] = Field(default_factory=list)
    index_url: str = Field("", alias="index-url")
    extra_index_url: list[str] = Field(default_factory=list, alias="extra-index-url")
    pip: "_UvSettings | None" = None

    def indexes(self) -> list[_UvIndex]:
        found = self.pip.indexes() if self.pip else []
        found += [index for index in self.index if not index.explicit]
        found += [_UvIndex(url=url) for url in self.extra_index_url]
        return [*found, _UvIndex(url=self.index_url, default=True)] if self.index_url else found


def _read_uv_settings(path: Path) -> _UvSettings | None:
    """None if there is no such file, or it is a pyproject.toml with no table for uv."""
    if not os.path.isfile(path):
        return None
    try:
        table = read_toml(path)
        settings = table.get("tool", {}).get("uv") if path.name == "pyproject.toml" else table
        return None if settings is None else _UvSettings.model_validate(settings)
    except ValidationError as error:  # its own text would quote a token
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise ConfigError(f"{path}: {place}: {error.errors()[0]['msg']}. Correct it.") from None
    except AttributeError:
        raise ConfigError(f"{path}: holds a value of the wrong kind under 'tool'. Make it a table.") from None


def _indexes_in_uv_files() -> list[_UvIndex]:
    """Those of the nearest project, then the user's, then the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        levels = [[Path(chosen)]]
    elif os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        levels = []
    else:
        above = (Path.cwd(), *Path.cwd().parents)
        levels = [
            [folder / name for folder in above for name in ("uv.toml", "pyproject.toml")],
            [_user_config() / "uv/uv.toml"],
            [folder / "uv/uv.toml" for folder in (*_system_configs(), Path("/etc"))],
        ]
    nearest = [next(filter(None, map(_read_uv_settings, paths)), None) for paths in levels]
    return [index for settings in nearest if settings for index in settings.indexes()]


def _indexes_in_variables(*variables: str) -> list[_UvIndex]:
    """Each holds addresses, which may be written `name=address`."""
    words = [word for variable in variables for word in os.environ.get(variable, "").split()]
    parts = [re.split(r"^([\w.-]+)=", word) for word in words]
    return [_UvIndex(url=part[-1], name="".join(part[1:-1])) for part in parts]


def _configured_indexes() -> tuple[list[_UvIndex], _UvIndex | None]:
    """The extra indexes of uv and of pip, and the default one. Variables come before files."""
    in_files = _indexes_in_uv_files()
    extra = _indexes_in_variables("UV_INDEX") + [index for index in in_files if not index.default]
    others = _setting("extra-index-url", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
    extra += [_UvIndex(url=url) for url in others.split()]
    defaults = _indexes_in_variables("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    defaults += [index for index in in_files if index.default]
    defaults += [_UvIndex(url=url) for url in _setting("index-url").split()]
    return extra, next(iter(defaults), None)


def _with_login(index: _UvIndex) -> str:
    """Its address, with the login from uv's variables or from netrc. A builder has neither of those."""
    address = urlsplit(index.url)
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', index.name.upper())}"
    login = (os.environ.get(f"{prefix}_USERNAME", ""), os.environ.get(f"{prefix}_PASSWORD", ""))
    user, password = login if any(login) else requests.utils.get_netrc_auth(index.url) or ("", "")
    if "@" in address.netloc or not (user or password):
        return index.url
    netloc = f"{quote(user, safe='')}:{quote(password, safe='')}@{address.netloc}"
    return address._replace(netloc=netloc).geturl()


@dataclass(frozen=True)
class Indexes:
    """The addresses to search, each with its login. Our listing and uv both use exactly these."""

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
        own = [_UvIndex(url=VARIABLE.sub(lambda found: os.environ[found[1]], text)) for text in typed]
        extra, default = _configured_indexes()
        secrets = [(os.environ[name].rstrip("/"), f"${{{name}}}") for name in names]
        urls = []
        for index in (*own, *extra, default or _UvIndex(url=PYPI_SIMPLE_ENDPOINT)):
            if not re.fullmatch(r"https?://[^\s\[\]/]*(\[[0-9a-fA-F:]+\](:\d+)?)?(/\S*)?", index.url):
                raise ConfigError(
                    f"{place}: an index is not an http(s) address. "
                    "Check `index`, and the settings of pip and uv."
                )
            urls.append(url := _with_login(index))
            if token := urlsplit(url).password or urlsplit(url).username:
                secrets += [(token, "****"), (unquote(token), "****")]
        return cls(tuple(urls[:-1]), urls[-1], tuple(secrets))

    def redact(self, text: str) -> str:
        for secret, stand_in in self.secrets:
            text = text.replace(secret, stand_in) if len(secret) > 3 else text
        return text
