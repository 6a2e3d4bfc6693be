"""From LangChain's events, or from records, to masked calls in the warehouse."""
