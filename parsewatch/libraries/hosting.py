"""Who serves a model, where its client speaks to any server of OpenAI's kind."""

import re
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec import Struct

LOCAL = "local"

_CLOUDS = {
    "Azure": "azure",
    "Foundry": "azure",
    "Bedrock": "amazon_bedrock",
    "Vertex": "google_vertexai",
    "Anthropic": "anthropic",
}
_OLLAMAS_PORT = ":11434"
_PRIVATE_NAME = re.compile(r"^[^.]+$|\.(?:local|localhost|internal|lan|svc)$")
# A size, Ollama's tag, a file, or a repository's mixed case: `8b`, `:latest`, `Qwen/Qwen3`.
_WEIGHTS = re.compile(r"(?<![a-zA-Z\d])\d[\dx.]*[bB](?![a-z])|^[^:]+:[a-z]|(?i:gguf)|/.*[A-Z]")


def names_weights(model: str) -> bool:
    """Whether this is the name of weights that anyone can run, rather than of a maker's service."""
    return not model.startswith(("ft:", "arn:")) and _WEIGHTS.search(model) is not None


@lru_cache(256)
def provider_at(address: str, model: str) -> str:
    """A public server goes by its host. A private one runs the weights, or else is a gateway."""
    parts = urlsplit(address)
    host = parts.hostname or ""
    if parts.netloc.endswith(_OLLAMAS_PORT):
        return "ollama"
    if host and _is_private(host):
        return LOCAL if names_weights(model) else "openai"
    return "openai" if host in ("", "api.openai.com") else host


class Server(Struct):
    """Where a client of OpenAI's or Anthropic's SDK sends its requests."""

    client_class: type
    address: object

    def provider(self, model: str) -> str | None:
        if cloud := _cloud_of(self.client_class):
            return cloud
        return provider_at(str(self.address), model) if self.address else None


def server_of(client: object) -> Server:
    return Server(type(client), getattr(client, "base_url", None))


@lru_cache(64)
def _cloud_of(cls: type) -> str | None:
    names = " ".join(base.__name__ for base in cls.__mro__)
    return next((cloud for word, cloud in _CLOUDS.items() if word in names), None)


def _is_private(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return _PRIVATE_NAME.search(host) is not None
