"""A job's states, and what a person can do to one.

waiting (or incomplete) -> queued -> running -> planned; or held, failed, cancelled, superseded.
"""

import json
import logging
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from beamwright import Refusal
from beamwright_bridge.site import OUTBOX
from beamwright_bridge.store import Row, Store

PLAN_OF_JOB = "plan_of_job"  # In an answer: which job a returned dose belongs to
UNREADY = ("waiting", "incomplete")
ACTIVE = ("queued", "running")
STOPPED = ("held", "failed", "cancelled")
_SHOWN_IN_OUTBOX = ("planned", "incomplete", "superseded", *STOPPED)
log = logging.getLogger(__name__)


def get(store: Store, job_id: int) -> Row:
    if not 0 < job_id < 2**63 or not (job := store.row("SELECT * FROM jobs WHERE id = ?", job_id)):
        raise Refusal(f"There is no job {job_id}.")
    return job


def deliver(store: Store, job_id: int, destinations: Iterable[str] = (OUTBOX,)) -> None:
    for destination in destinations:
        store.run(
            "INSERT INTO deliveries (job_id, destination, state) VALUES (?, ?, 'pending') ON CONFLICT DO UPDATE "
            "SET state = 'pending', revision = revision + 1, attempts = 0, next_at = 0, error = ''",
            job_id,
            destination,
        )


def move(store: Store, job_id: int, state: str, reason: str = "", party: str = "service", **columns: Any) -> None:
    with store.transaction():
        job = get(store, job_id)
        store.update("jobs", job_id, state=state, reason=reason, updated_at=time.time(), **columns)
        if state != job["state"]:
            store.audit(state, party, reason, job_id, job["patient_id"])
            log.info("job %d is %s", job_id, state)
        if state in ("superseded", "cancelled"):
            store.run("UPDATE deliveries SET state = 'withdrawn' WHERE job_id = ? AND state = 'pending'", job_id)
        if state in _SHOWN_IN_OUTBOX:
            deliver(store, job_id)


def _look_again(store: Store, job: Row, party: str) -> None:
    if not store.run("UPDATE exports SET dirty = 1 WHERE job_id = ?", job["id"]):
        raise Refusal(f"The inputs of job {job['id']} are gone. Export the case again.")
    move(store, job["id"], "waiting", "Released.", party, fingerprint=None, attempts=0)


def release(store: Store, job_id: int, answer: dict[str, Any], party: str) -> None:
    """Plan now, with a person's answer on top of the earlier ones."""
    with store.transaction():
        job = get(store, job_id)
        if job["state"] not in (*UNREADY, *STOPPED, "queued"):
            raise Refusal(f"Job {job_id} is {job['state']}, so there is nothing to release.")
        for export in store.rows("SELECT * FROM exports WHERE job_id = ?", job_id):
            store.update("exports", export["id"], answer=json.dumps(json.loads(export["answer"] or "{}") | answer))
        store.audit("answered", party, json.dumps(answer), job_id, job["patient_id"])
        _look_again(store, job, party)


def retry(store: Store, job_id: int, party: str) -> None:
    """Plan a stopped job again, or send a planned one wherever it has not arrived."""
    with store.transaction():
        job = get(store, job_id)
        unsent = store.rows("SELECT destination FROM deliveries WHERE job_id = ? AND state != 'sent'", job_id)
        if job["state"] in STOPPED:
            _look_again(store, job, party)
        elif job["state"] == "planned" and unsent and not job["purged"]:
            deliver(store, job_id, [row["destination"] for row in unsent])
            store.audit("retried", party, "", job_id, job["patient_id"])
        else:
            raise Refusal(f"Job {job_id} is {status(store, job)}, so there is nothing to retry.")


def cancel(store: Store, job_id: int, party: str) -> None:
    with store.transaction():
        if (shown := status(store, get(store, job_id))) in ("delivered", "superseded", "cancelled"):
            raise Refusal(f"Job {job_id} is {shown}, so there is nothing to cancel.")
        move(store, job_id, "cancelled", f"Cancelled by {party}.", party)


def _unsent(store: Store, job: Row) -> list[Row]:
    return store.rows("SELECT * FROM deliveries WHERE job_id = ? AND state IN ('pending', 'rejected')", job["id"])


def status(store: Store, job: Row) -> str:
    """The state, and for a planned job how far its delivery has come."""
    if job["state"] != "planned":
        return str(job["state"])
    states = {delivery["state"] for delivery in _unsent(store, job)}
    return "rejected" if "rejected" in states else "sending" if states else "delivered"


def described(store: Store, job: Row) -> dict[str, Any]:
    troubles = [f"{one['destination']}: {one['error']}" for one in _unsent(store, job) if one["error"]]
    return {
        "id": job["id"],
        "status": status(store, job),
        "received": f"{datetime.fromtimestamp(job['created_at']):%Y-%m-%d %H:%M}",
        "patient_id": job["patient_id"],
        "patient_name": job["patient_name"].replace("^", " ").strip(),
        "protocol": job["protocol"] or "",
        "route": job["route"],
        "reason": " ".join([job["reason"], *troubles]).strip(),
        "passes": None if job["passes"] is None else bool(job["passes"]),
        "plan_uid": job["plan_uid"],
        "has_report": bool(job["plan_uid"]) and not job["purged"],
        "outbox_name": job["outbox_name"],
    }


def listing(store: Store, most: int) -> list[dict[str, Any]]:
    """Those that still need something, then the rest; each the newest first."""
    open_jobs = store.rows(
        "SELECT * FROM jobs WHERE state IN ('waiting', 'incomplete', 'queued', 'running', 'held', 'failed') "
        "OR id IN (SELECT job_id FROM deliveries WHERE state IN ('pending', 'rejected')) ORDER BY id DESC LIMIT ?",
        most,
    )
    jobs = {job["id"]: job for job in (*open_jobs, *store.rows("SELECT * FROM jobs ORDER BY id DESC LIMIT ?", most))}
    return [described(store, job) for job in list(jobs.values())[:most]]
