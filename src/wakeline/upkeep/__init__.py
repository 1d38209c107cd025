"""Keeping the stores in bounds over the years, and moving data in and out of them."""
