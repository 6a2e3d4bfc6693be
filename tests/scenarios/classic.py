"""The legacy parsers and chains, which moved to a package of their own in LangChain 1.0."""

from importlib import import_module
from importlib.util import find_spec

_PACKAGE = "langchain_classic" if find_spec("langchain_classic") else "langchain"
chains = import_module(f"{_PACKAGE}.chains")
output_parsers = import_module(f"{_PACKAGE}.output_parsers")
