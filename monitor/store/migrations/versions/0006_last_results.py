"""Each table's last results, so that a new process need not judge an unchanged table again."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "last_results",
        sa.Column("table_id", sa.Text(), primary_key=True),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("document", sa.JSON(), nullable=False),
    )
