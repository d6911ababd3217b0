"""Simulations, environments, eval jobs and registration tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "key_issuers",
        sa.Column("key_id", sa.Text, primary_key=True),
        sa.Column("issuer_id", sa.Text),
        sa.Column("user_id", sa.Text),
        sa.Column("created_at", sa.BigInteger, nullable=False),
    )
    op.create_index("key_issuers_by_issuer", "key_issuers", ["issuer_id", "created_at"])
    op.create_table(
        "registration_tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner_id", sa.Text, nullable=False),
        sa.Column("key_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
        sa.Column("prefix", sa.Text, nullable=False),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("rate_limit", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger),
        sa.Column("used_at", sa.BigInteger),
        sa.Column("revoked_at", sa.BigInteger),
    )
    op.create_table(
        "simulations",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner_id", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("simulations_by_owner", "simulations", ["owner_id", "created_at"])
    op.create_table(
        "simulation_schedules",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("simulation_id", sa.Text, nullable=False),
    )
    op.create_index("simulation_schedules_by_simulation", "simulation_schedules", ["simulation_id"])
    op.create_table(
        "simulation_logs",
        sa.Column("simulation_id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "environments",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner_id", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("setup", sa.LargeBinary, nullable=False),
        sa.Column("progress", sa.LargeBinary, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
        sa.Column("previous", sa.LargeBinary),
    )
    op.create_index("environments_by_owner", "environments", ["owner_id", "created_at"])
    op.create_table(
        "eval_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner_id", sa.Text, nullable=False),
        sa.Column("environment_id", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("lease", sa.Integer, nullable=False),
        sa.Column("heartbeats", sa.BigInteger, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("episode_count", sa.Integer, nullable=False),
        sa.Column("actions_total", sa.Integer, nullable=False),
        sa.Column("actions_done", sa.Integer, nullable=False),
        sa.Column("training_total_reward", sa.Double, nullable=False),
        sa.Column("collapse_threshold", sa.Double, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("completed_at", sa.BigInteger),
        sa.Column("mean_eval_reward", sa.Double),
        sa.Column("reward_collapse", sa.Boolean),
        sa.Column("dimension", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("snapshot", sa.LargeBinary, nullable=False),
        sa.Column("result", sa.LargeBinary),
    )
    op.create_index("eval_jobs_by_environment", "eval_jobs", ["environment_id", "created_at"])
    op.create_index("eval_jobs_by_owner", "eval_jobs", ["owner_id", "created_at"])
    op.create_index("eval_jobs_by_status", "eval_jobs", ["status", "created_at"])
    op.create_table(
        "eval_chunks",
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("episode", sa.Integer, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
