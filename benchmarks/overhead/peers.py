"""The collectors to compare, each set up as its own docs say."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

BASELINE = "none"
VENDOR_PREFIXES = ("LANGSMITH_", "LANGCHAIN_", "LANGFUSE_", "PHOENIX_", "OTEL_", "PARSEWATCH_")


@dataclass
class Collector:
    callbacks: list[Any] = field(default_factory=list)
    flush: Callable[[], Any] = lambda: None
    delivered: Callable[[], int] | None = None  # only for collectors that bypass the sink


@dataclass
class Peer:
    setup: Callable[[str], Collector]
    modules: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()


PEERS: dict[str, Peer] = {}


def peer(name: str, modules: tuple[str, ...] = (), packages: tuple[str, ...] = ()):
    def register(setup: Callable[[str], Collector]):
        PEERS[name] = Peer(setup, modules, packages)
        return setup

    return register


@peer(BASELINE)
def _none(sink: str) -> Collector:
    return Collector()


@peer("empty")
def _empty(sink: str) -> Collector:
    """What LangChain itself spends on a handler that does nothing."""
    from langchain_core.callbacks import BaseCallbackHandler

    handler = BaseCallbackHandler()
    handler.run_inline = True
    return Collector([handler])


def _stored() -> int:
    with closing(sqlite3.connect("warehouse.db")) as db:
        return db.execute("SELECT count(*) FROM parsewatch_calls").fetchone()[0]


@peer("parsewatch", modules=("parsewatch.collector.sources.langchain.handler",))
def _parsewatch(sink: str) -> Collector:
    """Into SQLite in this process, so the cost of storing is included."""
    from parsewatch import ParseWatch

    handler = ParseWatch(db="warehouse.db")
    return Collector([handler], handler.flush, _stored)


@peer("watch", modules=("parsewatch.collector.sources.langchain.everywhere",))
def _watch(sink: str) -> Collector:
    from parsewatch import watch

    return Collector([], watch(db="warehouse.db").flush, _stored)


@peer(
    "openinference",
    modules=("phoenix.otel", "openinference.instrumentation.langchain"),
    packages=("openinference-instrumentation-langchain", "arize-phoenix-otel"),
)
def _openinference(sink: str) -> Collector:
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from phoenix.otel import register

    provider = register(
        endpoint=f"{sink}/v1/traces", protocol="http/protobuf", batch=True, verbose=False
    )
    LangChainInstrumentor().instrument(tracer_provider=provider)
    return Collector(flush=provider.force_flush)


@peer("langfuse", modules=("langfuse", "langfuse.langchain"), packages=("langfuse",))
def _langfuse(sink: str) -> Collector:
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler

    client = Langfuse(public_key="pk-bench", secret_key="sk-bench", base_url=sink)
    return Collector([CallbackHandler()], client.flush)


@peer(
    "langsmith",
    modules=("langsmith.client", "langchain_core.tracers.langchain"),
    packages=("langsmith",),
)
def _langsmith(sink: str) -> Collector:
    from langchain_core.tracers.langchain import LangChainTracer
    from langsmith import Client

    client = Client(api_url=sink, api_key="bench")
    return Collector([LangChainTracer(project_name="bench", client=client)], client.flush)


LANGCHAINS_PEERS = [name for name in PEERS if name != BASELINE]


def _exporting_to(sink: str) -> Any:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{sink}/v1/traces")))
    return provider


def _openinference_of(library: str, instrumentor: str, sink: str) -> Collector:
    module, provider = (
        import_module(f"openinference.instrumentation.{library}"),
        _exporting_to(sink),
    )
    getattr(module, instrumentor)().instrument(tracer_provider=provider)
    return Collector(flush=provider.force_flush)


for _name in ("OpenAI", "Anthropic", "Instructor"):
    PEERS[f"openinference-{_name.lower()}"] = Peer(
        partial(_openinference_of, _name.lower(), f"{_name}Instrumentor"),
        packages=(f"openinference-instrumentation-{_name.lower()}",),
    )


@peer("langfuse-openai", modules=("langfuse.openai",), packages=("langfuse",))
def _langfuse_openai(sink: str) -> Collector:
    from langfuse import Langfuse

    client = Langfuse(public_key="pk-bench", secret_key="sk-bench", base_url=sink)
    return Collector(flush=client.flush)


@peer("pydantic_ai-otel", packages=("pydantic-ai-slim",))
def _pydantic_ai_otel(sink: str) -> Collector:
    from pydantic_ai import Agent, InstrumentationSettings

    provider = _exporting_to(sink)
    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    return Collector(flush=provider.force_flush)


def offline_env(sink: str) -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if not k.startswith(VENDOR_PREFIXES)}
    return env | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(Path.cwd()), env.get("PYTHONPATH")])),
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "PARSEWATCH_HOME": ".",
        "DO_NOT_TRACK": "1",
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        "PYDANTIC_AI_NO_BANNER": "1",
        "LANGSMITH_TRACING": "false",
        "LANGSMITH_ENDPOINT": sink,
        "LANGFUSE_BASE_URL": sink,
        "LANGFUSE_HOST": sink,
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
