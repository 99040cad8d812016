"""Hand queued jobs to the workers, and record what comes of them."""

import json
import logging
import shutil
import time
from datetime import datetime
from typing import Any

from beamwright.formats.output import PARTIAL_PREFIX
from beamwright_bridge import jobs, tasks
from beamwright_bridge.site import Site
from beamwright_bridge.store import Row, Store
from beamwright_bridge.workers import Outcome, WorkerPool

_MOST_ATTEMPTS = 2
_DISK_RETRY_S = 10.0
log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, site: Site, store: Store) -> None:
        self._site, self._store, self._paused_until = site, store, 0.0
        for partial in store.plans.glob(f"{PARTIAL_PREFIX}*"):
            shutil.rmtree(partial, ignore_errors=True)
        self.pool = WorkerPool(site.workers, site.limits.job_s, tasks.warm_up)

    def dispatch(self) -> None:
        store = self._store
        for job_id, outcome in self.pool.collect(0):
            self._record(job_id, outcome)
        running = {job["id"] for job in store.rows("SELECT id FROM jobs WHERE state = 'running'")}
        for key in set(self.pool.running) - running:  # Cancelled or superseded meanwhile
            self.pool.abandon(key)
        for job_id in running - set(self.pool.running):  # The service stopped, or could not record the outcome.
            with store.transaction():
                if jobs.get(store, job_id)["state"] == "running":
                    jobs.move(store, job_id, "queued", "Interrupted.")
        night = self._site.is_night(datetime.now().time())
        while self.pool.has_room and time.monotonic() > self._paused_until:
            with store.transaction():
                job = store.row(
                    "SELECT * FROM jobs WHERE state = 'queued' AND night <= ? ORDER BY night, id LIMIT 1", night
                )
                if job is None:
                    return
                jobs.move(store, job["id"], "running")
            self._start(job)

    def _start(self, job: Row) -> None:
        store, task, out = self._store, json.loads(job["task"]), self._store.plan_folder(job["id"])
        if out.is_dir():
            if self._result(job["id"])["details"].get("fingerprint") == job["fingerprint"]:
                # It was finished just before a stop. Planning again would make a second plan with new UIDs.
                self._record(job["id"], Outcome("done", None))
                return
            shutil.rmtree(out)
        details = {"fingerprint": job["fingerprint"]}
        if "dose" in task:
            inputs = store.spool / task["dose"], task["tps_plan"] and store.spool / task["tps_plan"]
            self.pool.submit(
                job["id"], tasks.tune_to_dose, store.plan_folder(task["plan_of_job"]), *inputs, out, details
            )
        else:
            self.pool.submit(
                job["id"],
                tasks.plan_files,
                [store.spool / name for name in task["files"]],
                task["request"],
                out,
                details,
            )

    def _result(self, job_id: int) -> dict[str, Any]:
        return json.loads((self._store.plan_folder(job_id) / "result.json").read_text(encoding="utf-8"))

    def _record(self, job_id: int, outcome: Outcome) -> None:
        store = self._store
        with store.transaction():
            job = jobs.get(store, job_id)
            if job["state"] != "running":
                return
            if outcome.kind == "done":
                result, route = self._result(job_id), self._site.all_routes.get(job["route"])
                reason = "" if result["passes"] else "A mandatory goal is missed."
                jobs.move(store, job_id, "planned", reason, plan_uid=result["plan_uid"], passes=result["passes"])
                everywhere = [destination.name for destination in self._site.destinations]
                jobs.deliver(store, job_id, everywhere if route is None or route.send_to is None else route.send_to)
            elif outcome.kind == "refused":
                jobs.move(store, job_id, "held", outcome.value)
            elif outcome.kind == "cannot write":
                self._paused_until = time.monotonic() + _DISK_RETRY_S
                jobs.move(store, job_id, "queued", outcome.value)
            else:
                log.error("job %d broke: %s", job_id, outcome.trace or outcome.value)
                attempts = job["attempts"] + 1
                jobs.move(
                    store,
                    job_id,
                    "failed" if attempts >= _MOST_ATTEMPTS else "queued",
                    outcome.value,
                    attempts=attempts,
                )
