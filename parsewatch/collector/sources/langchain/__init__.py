"""From LangChain's events to calls: which response was judged how, and what retried it."""

# First, since under `watch` this import loads the modules here: none may be half loaded by then.
import langchain_core  # noqa: F401
