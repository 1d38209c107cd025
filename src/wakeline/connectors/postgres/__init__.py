"""Reads a Postgres table on a cursor column. `progress` explains how no row is lost."""
