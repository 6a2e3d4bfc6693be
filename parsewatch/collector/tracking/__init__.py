"""From LangChain's events to observed calls: which response was judged how, and what retried it."""
