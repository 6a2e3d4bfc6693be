"""A call in; prepared, spooled and delivered. Only `sources` knows any framework."""
