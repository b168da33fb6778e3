"""Signed tokens that open one report without a key, until they expire or that key is revoked."""

import hmac
import time

import sqlalchemy as sa

from tagmine_services.database.connection import Database
from tagmine_services.database.schema import projects
from tagmine_services.errors import ForbiddenError
from tagmine_services.projects.keys import Caller, holder_by_id


def token_for(db: Database, caller: Caller, subject: str, expires: int) -> str:
    claim = f"{caller.key_id}.{subject}.{expires}"
    return f"{claim}.{_signature(db, caller.project, claim)}"


def opened_by(db: Database, token: str) -> tuple[str, str]:
    """Return the project and the job or batch that a token opens."""
    claim, _, signature = token.rpartition(".")
    caller = holder_by_id(db, claim.partition(".")[0])
    if not caller or not hmac.compare_digest(
        signature.encode(), _signature(db, caller.project, claim).encode()
    ):
        msg = "This link is not valid; ask for a new one."
        raise ForbiddenError(msg)
    _, subject, expires = claim.split(".")
    if int(expires) < time.time():
        msg = "This link has expired; ask for a new one."
        raise ForbiddenError(msg)
    return caller.project, subject


def _signature(db: Database, project: str, claim: str) -> str:
    [row] = db.rows(sa.select(projects.c.link_secret).where(projects.c.name == project))
    return hmac.new(row.link_secret.encode(), claim.encode(), "sha256").hexdigest()
