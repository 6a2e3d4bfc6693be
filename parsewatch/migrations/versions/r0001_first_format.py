"""The first format."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "parsewatch_properties",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "parsewatch_schemas",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "parsewatch_slices",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("first_week", sa.Integer, nullable=False),
        sa.Column("app", sa.Text, nullable=False),
        sa.Column("chain", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("prompt_version", sa.Text, nullable=False),
        sa.Column("schema", sa.Text, nullable=False),
        sa.Column("schema_digest", sa.Text, nullable=False),
        sa.Column("parser", sa.Text, nullable=False),
        sa.Column("hash_key_id", sa.Text, nullable=False),
    )
    op.create_table(
        "parsewatch_signatures",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("first_week", sa.Integer, nullable=False),
        sa.Column("schema", sa.Text, nullable=False),
        sa.Column("category", sa.Text, nullable=False),
        sa.Column("field", sa.Text, nullable=False),
        sa.Column("shape", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("evidence", sa.Text, nullable=False),
        sa.Column("type", sa.Integer),
    )
    op.create_table(
        "parsewatch_retry_kinds",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("first_week", sa.Integer, nullable=False),
        sa.Column("number", sa.Text, nullable=False),
        sa.Column("category", sa.Text, nullable=False),
        sa.Column("mechanism", sa.Text, nullable=False),
        sa.Column("retry_model", sa.Text, nullable=False),
        sa.Column("temperature", sa.Text, nullable=False),
    )
    op.create_table(
        "parsewatch_calls",
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("hash_bucket", sa.BigInteger),
        sa.Column("latency_ms", sa.Double),
        sa.Column("temperature", sa.Double),
        sa.Column("input_tokens", sa.Integer),
        sa.Column("output_tokens", sa.Integer),
        sa.Column("slice_id", sa.Integer, nullable=False),
        sa.Column("signature_id", sa.Integer),
        sa.Column("sample_weight", sa.Integer, nullable=False),
        sa.Column("outcome", sa.SmallInteger, nullable=False),
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("input_hash", sa.LargeBinary),
        sa.Column("finish_reason", sa.Text),
        sa.Column("prompt_measures", sa.LargeBinary),
        sa.Column("detail", sa.Text),
    )
    op.create_index(
        "parsewatch_calls_by_hash",
        "parsewatch_calls",
        ["hash_bucket"],
        sqlite_where=sa.text("hash_bucket IS NOT NULL"),
        postgresql_where=sa.text("hash_bucket IS NOT NULL"),
    )
    op.create_index(
        "parsewatch_calls_by_signature",
        "parsewatch_calls",
        ["signature_id", "time"],
        sqlite_where=sa.text("signature_id IS NOT NULL"),
        postgresql_where=sa.text("signature_id IS NOT NULL"),
    )
    op.create_index("parsewatch_calls_by_slice", "parsewatch_calls", ["slice_id", "time"])
    op.create_index(
        "parsewatch_calls_detailed",
        "parsewatch_calls",
        ["slice_id", "time"],
        sqlite_where=sa.text("detail IS NOT NULL"),
        postgresql_where=sa.text("detail IS NOT NULL"),
    )
    op.create_table(
        "parsewatch_pruned_calls",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "parsewatch_daily_calls",
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("slice_id", sa.Integer, primary_key=True),
        sa.Column("calls", sa.Integer, nullable=False),
        sa.Column("responded", sa.Integer, nullable=False),
        sa.Column("rejected", sa.Integer, nullable=False),
        sa.Column("silent", sa.Integer, nullable=False),
        sa.Column("first_try", sa.Integer, nullable=False),
        sa.Column("recovered", sa.Integer, nullable=False),
        sa.Column("repaired", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("provider_errors", sa.Integer, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("retry_tokens", sa.BigInteger, nullable=False),
        sa.Column("latency_ms", sa.Double, nullable=False),
        sa.Column("retry_ms", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "parsewatch_daily_findings",
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("signature_id", sa.Integer, primary_key=True),
        sa.Column("slice_id", sa.Integer, primary_key=True),
        sa.Column("calls", sa.Integer, nullable=False),
        sa.Column("silent", sa.Integer, nullable=False),
        sa.Column("retried", sa.Integer, nullable=False),
        sa.Column("recovered", sa.Integer, nullable=False),
        sa.Column("repairable", sa.Integer, nullable=False),
        sa.Column("mentions", sa.Integer, nullable=False),
        sa.Column("in_field", sa.Integer, nullable=False),
        sa.Column("provider_errors", sa.Integer, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("retry_tokens", sa.BigInteger, nullable=False),
        sa.Column("retry_ms", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "parsewatch_daily_retries",
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("retry_kind_id", sa.Integer, primary_key=True),
        sa.Column("slice_id", sa.Integer, primary_key=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("recovered", sa.Integer, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("latency_ms", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "parsewatch_drops",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("count", sa.BigInteger, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "parsewatch_predictors",
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("metrics", sa.Text, nullable=False),
        sa.Column("model", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "parsewatch_announcements",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False),
    )
    # Writers cache ids, and tell by this that the warehouse was replaced under them.
    identity = sa.text("INSERT INTO parsewatch_properties VALUES ('warehouse_id', :id)")
    op.execute(identity.bindparams(id=uuid.uuid4().hex))
