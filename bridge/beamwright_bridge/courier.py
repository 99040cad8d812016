"""Deliver to one destination, again and again until it works or is rejected for good."""

import logging
import time
from collections.abc import Callable

from beamwright import Refusal
from beamwright_bridge import jobs
from beamwright_bridge.store import Row, Store

_LONGEST_PAUSE_S = 300.0
log = logging.getLogger(__name__)


class Rejected(Exception):
    """Trying again would not help."""


def deliver_due(store: Store, destination: str, send: Callable[[Row], str]) -> None:
    """`send` returns what went. It raises Rejected, or an OSError or a refusal for a fault that may pass."""
    due = (
        "SELECT * FROM deliveries WHERE state = 'pending' AND destination = ? AND next_at <= ? "
        "ORDER BY next_at, job_id LIMIT 1"
    )
    while delivery := store.row(due, destination, time.time()):
        job, state, what, error = jobs.get(store, delivery["job_id"]), "sent", "", ""
        try:
            what = send(job)
        except Rejected as rejection:
            state, error = "rejected", str(rejection)
        except (OSError, Refusal) as fault:
            state, error = "pending", str(getattr(fault, "strerror", None) or fault)
        pause_s = min(2.0 ** min(delivery["attempts"], 20), _LONGEST_PAUSE_S)
        with store.transaction():
            store.run(
                "UPDATE deliveries SET state = ?, error = ?, attempts = attempts + 1, next_at = ? "
                "WHERE job_id = ? AND destination = ? AND revision = ? AND state = 'pending'",
                *(state, error, time.time() + pause_s, job["id"], destination, delivery["revision"]),
            )
            if error != delivery["error"] or not error:
                store.audit(
                    "not sent" if state == "pending" else state,
                    destination,
                    what or error,
                    job["id"],
                    job["patient_id"],
                )
        log.log(logging.WARNING if error else logging.INFO, "job %d to %s: %s", job["id"], destination, state)
