"""Remove patient data that the service no longer needs."""

import shutil
import time

from beamwright_bridge.store import Store


def remove_unindexed(store: Store) -> None:
    """At start-up: files that a stop caught before they were indexed, and so before they were acknowledged."""
    indexed = {row["file"] for row in store.rows("SELECT file FROM objects")}
    for path in store.spool.iterdir():
        if path.name not in indexed:
            path.unlink()


def purge(store: Store, older_than_days: float) -> None:
    """A patient's inputs and working copies go once nothing is left to do, and nothing has happened for that long."""
    before = time.time() - older_than_days * 86400
    for (patient,) in store.rows(
        "SELECT patient_id FROM objects GROUP BY patient_id HAVING max(received_at) < ?", before
    ):
        with store.transaction():
            if store.row(
                "SELECT 1 FROM jobs WHERE patient_id = ?1 AND (updated_at > ?2 OR "
                "state NOT IN ('planned', 'superseded', 'cancelled') OR "
                "id IN (SELECT job_id FROM deliveries WHERE state IN ('pending', 'rejected'))) "
                "UNION SELECT 1 FROM objects WHERE patient_id = ?1 AND received_at > ?2 "
                "UNION SELECT 1 FROM exports WHERE patient_id = ?1 AND dirty",
                patient,
                before,
            ):
                continue
            files = store.rows("SELECT file FROM objects WHERE patient_id = ?", patient)
            for (job_id,) in store.rows("SELECT id FROM jobs WHERE patient_id = ? AND NOT purged", patient):
                shutil.rmtree(store.plan_folder(job_id), ignore_errors=True)
                store.update("jobs", job_id, purged=1, task=None)
            for table in ("objects", "exports"):
                store.run(f"DELETE FROM {table} WHERE patient_id = ?", patient)
            store.audit("purged", "service", f"{len(files)} objects", patient_id=patient)
        for (name,) in files:
            (store.spool / name).unlink(missing_ok=True)
