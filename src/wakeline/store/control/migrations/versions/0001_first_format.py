"""Where the migrations start. A new store is made from `schema.py`, so none is older than this."""

revision = "0001"
down_revision = None
