"""The second format. It only adds tables and columns, so no table is rewritten."""

import secrets
import time
import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Whoever may read or write the old tables, their owner too, may do the same with the new ones.
_GRANTS = sa.text(
    "SELECT privilege_type,"
    " CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END"
    " FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))"
    " WHERE oid = CAST('parsewatch_daily_calls' AS regclass)"
)


def upgrade() -> None:
    op.add_column("parsewatch_calls", sa.Column("fingerprint", sa.LargeBinary))
    op.add_column("parsewatch_pruned_calls", sa.Column("slice_id", sa.Integer))
    op.add_column("parsewatch_pruned_calls", sa.Column("day", sa.Integer))
    op.add_column("parsewatch_pruned_calls", sa.Column("fingerprint", sa.LargeBinary))
    op.add_column(
        "parsewatch_signatures", sa.Column("untitled", sa.Text, nullable=False, server_default="")
    )
    for name in ("cache_read_tokens", "cache_write_tokens"):
        op.add_column("parsewatch_calls", sa.Column(name, sa.Integer))
        total = sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        op.add_column("parsewatch_daily_retries", total)
    for name in ("provider", "served_model"):
        op.add_column("parsewatch_calls", sa.Column(name, sa.Text))
        kind = sa.Column(name, sa.Text, nullable=False, server_default="")
        op.add_column("parsewatch_retry_kinds", kind)
    for dimension in ("slices", "signatures", "retry_kinds"):
        op.add_column(f"parsewatch_{dimension}", sa.Column("stamp", sa.BigInteger))
    op.add_column("parsewatch_calls", sa.Column("trace_id", sa.LargeBinary))
    op.add_column("parsewatch_calls", sa.Column("labels", sa.LargeBinary))
    _create_table(
        "parsewatch_sightings",
        sa.Column("kind", sa.SmallInteger, primary_key=True),
        sa.Column("span", sa.Integer, primary_key=True),
        sa.Column("page", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("hashes", "places")),
        sqlite_with_rowid=False,
    )
    _create_table(
        "parsewatch_tallies",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("time", "count")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("app", "kind", "place")),
    )
    op.create_index("parsewatch_tallies_by_time", "parsewatch_tallies", ["time"])
    _add_time_by_the_minute()
    for column in (
        sa.Column("stage", sa.Text, nullable=False, server_default="sent"),
        sa.Column("start", sa.BigInteger),
        sa.Column("usual_rate", sa.Double),
        sa.Column("held_until", sa.BigInteger),
    ):
        op.add_column("parsewatch_announcements", column)
    _add_types_and_statuses()
    # A retry that was then repaired now counts as recovered. `analyze` goes through the old ones.
    op.execute(
        "INSERT INTO parsewatch_properties SELECT 'recount_retries_until', CAST(day AS TEXT)"
        " FROM parsewatch_daily_calls d WHERE repaired > 0 ORDER BY d.day DESC LIMIT 1"
    )
    # The rows that are there get no stamp, so the id alone tells two migrated backups apart.
    identity = sa.text("UPDATE parsewatch_properties SET value = :id WHERE name = 'warehouse_id'")
    op.execute(identity.bindparams(id=uuid.uuid4().hex))


def _create_table(name: str, *parts: sa.schema.SchemaItem, **options: Any) -> sa.Table:
    """Restoring a dump of format 1 replaces that format's tables, and leaves the newer ones."""
    database = sa.inspect(op.get_bind())
    schema = database.default_schema_name
    if database.has_table(name, schema):
        op.drop_table(name, schema=schema)
    table = op.create_table(name, *parts, **options)
    if op.get_bind().dialect.name == "postgresql":
        for privilege, role in op.get_bind().execute(_GRANTS).all():
            op.get_bind().exec_driver_sql(
                f"GRANT {privilege} ON {name} TO {role.replace('%', '%%')}"
            )
    return table


def _add_time_by_the_minute() -> None:
    for rollup in ("calls", "findings", "retries"):
        daily = sa.Table(f"parsewatch_daily_{rollup}", sa.MetaData(), autoload_with=op.get_bind())
        key = ["width", "minute", *daily.primary_key.columns.keys()[1:]]
        _create_table(
            f"parsewatch_recent_{rollup}",
            *(sa.Column(name, sa.Integer, primary_key=True) for name in key),
            *(sa.Column(c.name, c.type, nullable=False) for c in daily.c if not c.primary_key),
            sqlite_with_rowid=False,
        )
    for name in ("first_time", "last_time"):
        op.add_column("parsewatch_daily_calls", sa.Column(name, sa.BigInteger))
    # The new tables are complete only past the stored calls, whose clock may have run ahead.
    now, day = int(time.time() * 1e6), 86_400_000_000
    if op.get_bind().scalar(sa.text("SELECT 1 FROM parsewatch_daily_calls LIMIT 1")):
        latest = op.get_bind().scalar(
            sa.text(
                "SELECT max((SELECT max(time) FROM parsewatch_calls c"
                f" WHERE c.slice_id = d.slice_id AND time < {now + day}))"
                f" FROM parsewatch_daily_calls d WHERE day >= {now // day}"
            )
        )
        minute = max(now, latest or 0) // 60_000_000 + 1
        op.execute(f"INSERT INTO parsewatch_properties VALUES ('recent_since', '{minute}')")


def _add_types_and_statuses() -> None:
    types = _create_table(
        "parsewatch_failure_types",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text, nullable=False),
    )
    op.create_index("parsewatch_failure_types_by_key", types.name, ["key"], unique=True)
    ids = sa.text("SELECT DISTINCT type FROM parsewatch_signatures WHERE type IS NOT NULL")
    keys = [{"id": n, "key": f"t{secrets.randbits(44):011x}"} for n in op.get_bind().scalars(ids)]
    op.bulk_insert(types, keys)
    _create_table(
        "parsewatch_statuses",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("type", sa.Integer, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("until", sa.BigInteger),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("app", "chain", "status", "note")),
    )
