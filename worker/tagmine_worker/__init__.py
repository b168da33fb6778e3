"""Celery workers and their supervisor."""
