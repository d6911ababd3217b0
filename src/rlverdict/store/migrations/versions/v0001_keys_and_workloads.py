"""Keys and workloads."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
        sa.Column("prefix", sa.Text, nullable=False),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("rate_limit", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger),
        sa.Column("revoked_at", sa.BigInteger),
        sa.Column("last_used_at", sa.BigInteger),
        sa.Column("window_ends_at", sa.BigInteger),
        sa.Column("window_used", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "sign_ins",
        sa.Column("secret_hash", sa.Text, primary_key=True),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("one_time", sa.Boolean, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "workloads",
        sa.Column("pk", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("owner_id", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("spec", sa.LargeBinary, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("counts", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("owner_id", "idempotency_key", name="workloads_by_idempotency_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("workloads_by_owner", "workloads", ["owner_id", "pk"])
    op.create_table(
        "streams",
        sa.Column("pk", sa.Integer, primary_key=True),
        sa.Column("workload_pk", sa.Integer, nullable=False),
        sa.Column("stage_id", sa.Text, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("dropped_events", sa.BigInteger, nullable=False),
        sa.Column("dropped_training_events", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("workload_pk", "stage_id", "generation", name="streams_by_workload"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "events",
        sa.Column("workload_pk", sa.Integer, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("stream_pk", sa.Integer, nullable=False),
        sa.Column("event_id", _KEY, nullable=False),
        sa.Column("received_at", sa.BigInteger, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("stream_pk", "event_id", name="events_by_id"),
    )
    op.create_table(
        "attempts",
        sa.Column("workload_pk", sa.Integer, primary_key=True),
        sa.Column("phase", sa.SmallInteger, primary_key=True),
        sa.Column("task_id", _KEY, primary_key=True),
        sa.Column("step", sa.BigInteger, primary_key=True),
        sa.Column("stage_id", _KEY, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("state", sa.SmallInteger, nullable=False),
        sa.Column("reward", sa.Double),
        sa.Column("prompt_hash", sa.Text),
        sa.Column("input_seq", sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "curves",
        sa.Column("workload_pk", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "snapshots",
        sa.Column("workload_pk", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("judge", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
