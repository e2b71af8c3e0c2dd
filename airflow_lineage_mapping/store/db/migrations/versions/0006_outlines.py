"""What the reports of a job's runs share when only their descriptions differ."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("lineage_run_reports", sa.Column("outline", KEY))
