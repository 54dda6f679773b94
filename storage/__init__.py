"""Blob stores and ledgers. They hold bytes and records, and know nothing of leases, budgets or pages."""
