"""The job store: one SQLite file, which every change reaches the disk in before it is acted on."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from beamwright import Refusal

Row = sqlite3.Row
STORE_FORMAT = 1
_SCHEMA = """
-- Received DICOM objects. When one is sent again with other content, the older row stops being current.
CREATE TABLE objects (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file TEXT NOT NULL, size INTEGER NOT NULL, received_at REAL NOT NULL,
    current INTEGER NOT NULL DEFAULT 1, file_name TEXT NOT NULL, kind TEXT NOT NULL, uid TEXT NOT NULL,
    patient_id TEXT NOT NULL, patient_name TEXT NOT NULL, frame TEXT NOT NULL, series TEXT NOT NULL,
    digest TEXT NOT NULL, refers_to TEXT NOT NULL, label TEXT NOT NULL, mark TEXT, slices TEXT NOT NULL
);
CREATE INDEX objects_by_uid ON objects (patient_id, uid);
CREATE INDEX objects_by_series ON objects (patient_id, series);
-- Things that may become a job: a structure set (or a request for one), a CT with none, or a returned dose.
CREATE TABLE exports (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, patient_id TEXT NOT NULL, uid TEXT NOT NULL,
    object_id INTEGER, route TEXT NOT NULL, folder TEXT, arrived_at REAL NOT NULL, dirty INTEGER NOT NULL DEFAULT 1,
    request_id TEXT UNIQUE, request TEXT, answer TEXT, job_id INTEGER
);
CREATE INDEX exports_by_patient ON exports (patient_id, uid);
CREATE INDEX exports_by_job ON exports (job_id);
CREATE INDEX exports_dirty ON exports (id) WHERE dirty;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, state TEXT NOT NULL, reason TEXT NOT NULL DEFAULT '',
    created_at REAL NOT NULL, updated_at REAL NOT NULL, patient_id TEXT NOT NULL, patient_name TEXT NOT NULL,
    subject TEXT NOT NULL, route TEXT NOT NULL, frame TEXT, protocol TEXT, night INTEGER NOT NULL DEFAULT 0,
    anatomy_digest TEXT, fingerprint TEXT, task TEXT, attempts INTEGER NOT NULL DEFAULT 0,
    plan_uid TEXT, passes INTEGER, outbox_name TEXT, purged INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX jobs_by_state ON jobs (state, night, id);
CREATE INDEX jobs_by_patient ON jobs (patient_id);
-- `revision` rises whenever there is something new to deliver, so that a delivery under way cannot hide it.
CREATE TABLE deliveries (
    job_id INTEGER NOT NULL, destination TEXT NOT NULL, state TEXT NOT NULL, revision INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0, next_at REAL NOT NULL DEFAULT 0, error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (job_id, destination)
);
CREATE INDEX deliveries_due ON deliveries (state, destination, next_at);
CREATE TABLE watched_files (path TEXT PRIMARY KEY, size INTEGER NOT NULL, changed_ns INTEGER NOT NULL);
CREATE TABLE folder_requests (folder TEXT PRIMARY KEY, request TEXT NOT NULL);
CREATE TABLE audit (
    at REAL NOT NULL, event TEXT NOT NULL, party TEXT NOT NULL, job_id INTEGER, patient_id TEXT, detail TEXT
);
CREATE INDEX audit_by_job ON audit (job_id);
"""


class Store:
    def __init__(self, state: Path, create: bool = False) -> None:
        self.state, self.spool, self.plans = state, state / "spool", state / "plans"
        path = state / "jobs.sqlite3"
        if create:
            for folder in (state, self.spool, self.plans):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
        elif not path.is_file():
            raise Refusal(f"There is no job store in {state}. Give the service's --state or --config.")
        self._lock = threading.RLock()
        try:
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.row_factory = Row
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
            version = self.value("PRAGMA user_version")
            if not version:
                self._db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {STORE_FORMAT}; COMMIT")
        except sqlite3.Error as error:
            raise Refusal(f"Cannot open the job store {path}: {error}.") from None
        if version > STORE_FORMAT:
            raise Refusal(f"The job store in {state} was written by a newer Beamwright. Upgrade to open it.")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.commit()
            finally:
                self._db.rollback()

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: Any) -> Any:
        return row[0] if (row := self.row(sql, *values)) else None

    def run(self, sql: str, *values: Any) -> int:
        """Returns how many rows changed."""
        with self._lock:
            return self._db.execute(sql, values).rowcount

    def insert(self, table: str, **values: Any) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        with self._lock:
            return self._db.execute(sql, tuple(values.values())).lastrowid or 0

    def update(self, table: str, row_id: int, **values: Any) -> None:
        self.run(
            f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in values)} WHERE id = ?", *values.values(), row_id
        )

    def audit(
        self, event: str, party: str, detail: str = "", job_id: int | None = None, patient_id: str | None = None
    ) -> None:
        self.insert(
            "audit", at=time.time(), event=event, party=party, job_id=job_id, patient_id=patient_id, detail=detail
        )

    def plan_folder(self, job_id: int) -> Path:
        return self.plans / str(job_id)

    def close(self) -> None:
        with self._lock:
            self._db.close()
