"""Alembic migrations. `tagmine migrate` runs them inside its own transaction."""
