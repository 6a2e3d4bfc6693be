"""The names that tell apart the rows of each dimension. An absent name is the empty text."""

from typing import NamedTuple


class SliceKey(NamedTuple):
    app: str
    chain: str
    model: str
    prompt_version: str
    schema: str
    """The schema's title."""
    schema_digest: str
    parser: str
    hash_key_id: str


class SignatureKey(NamedTuple):
    schema: str
    category: str
    field: str
    shape: str
    detail: str


class RetryKindKey(NamedTuple):
    number: str
    category: str
    mechanism: str
    retry_model: str
    temperature: str
    provider: str
    served_model: str
