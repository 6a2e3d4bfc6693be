"""The name under which LangChain's source imports `Exchanges`."""

from parsewatch.collector.sources.exchanges.noting import Exchanges

OpenCalls = Exchanges
