"""Alembic runs this file. It leaves the host's logging alone."""

from alembic import context

from parsewatch.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
