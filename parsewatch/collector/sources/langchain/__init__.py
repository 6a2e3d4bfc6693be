"""From LangChain's events to calls: which response was judged how, and what retried it."""
