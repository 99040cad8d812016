"""Plan every case under a tree."""

import csv
import hashlib
import io
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from beamwright import Refusal
from beamwright.formats.dicom.archive import ArchivedCase, find_cases
from beamwright.formats.dicom.files import is_request_file, peek_class
from beamwright.formats.output import PARTIAL_PREFIX
from beamwright.machine.linac import load_machine
from beamwright.planning.journal import Journal
from beamwright.planning.protocol import load_protocol
from beamwright.planning.request import Request
from beamwright.report.pages import render
from beamwright_bridge import tasks
from beamwright_bridge.outbox import replace_text
from beamwright_bridge.text import slug, spreadsheet_text
from beamwright_bridge.workers import Outcome, WorkerPool, attempt

_CASE_TIMEOUT_S = 1800.0
_COLUMNS = ("case", "patient_id", "status", "reason", "beams", "mu_per_gy", "folder")


@dataclass(frozen=True)
class Item:
    case: ArchivedCase
    fingerprint: str
    out: Path


def _result(folder: Path) -> dict[str, Any]:
    return (
        json.loads((folder / "result.json").read_text(encoding="utf-8")) if (folder / "result.json").is_file() else {}
    )


def _items(root: Path, request: Request, out: Path) -> list[Item]:
    """A case keeps its folder while its files and the request stay the same. Otherwise it gets the next free one."""
    settings = [request, load_protocol(request.protocol) if request.protocol else None, load_machine(request.machine)]
    items, taken = [], set()
    for case in find_cases(root, skipped=[out]):
        inputs = [path for path in case.paths if peek_class(path) or is_request_file(path)]
        stamps = [(path.relative_to(root).as_posix(), path.stat().st_size, path.stat().st_mtime_ns) for path in inputs]
        fingerprint, number = hashlib.sha256(ascii([settings, stamps]).encode()).hexdigest(), 1
        folder = out / (name := slug(case.name, 80))
        while folder.name.lower() in taken or (
            folder.exists() and _result(folder).get("details", {}).get("fingerprint") != fingerprint
        ):
            number += 1
            folder = out / f"{name}_{number}"
        taken.add(folder.name.lower())
        items.append(Item(case, fingerprint, folder))
    if not items:
        raise Refusal(f"There is no CT or structure set under {root}.")
    return items


def _plan(item: Item, options: dict[str, Any]) -> None:
    if not item.out.is_dir():  # A cluster may run a task again after losing the worker that finished it.
        tasks.plan_files(list(item.case.paths), options, item.out, {"fingerprint": item.fingerprint})


def _locally(items: Sequence[Item], options: dict[str, Any], workers: int) -> Iterator[tuple[Item, Outcome]]:
    waiting, tried_again = list(reversed(items)), set()
    with closing(WorkerPool(min(workers, len(items)), _CASE_TIMEOUT_S)) as pool:
        while waiting or pool.running:
            while waiting and pool.has_room:
                pool.submit(item := waiting.pop(), _plan, item, options)
            for item, outcome in pool.collect(1.0):
                if outcome.kind == "broken" and not outcome.trace and item not in tried_again:
                    tried_again.add(item)
                    waiting.append(item)
                else:
                    yield item, outcome


def _on_cluster(items: Sequence[Item], options: dict[str, Any], scheduler: str) -> Iterator[tuple[Item, Outcome]]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise Refusal('--scheduler needs Dask. Install Beamwright with its extra: pip install ".[dask]"') from None
    try:
        client = Client(scheduler, timeout=15)
    except (OSError, ValueError) as error:
        raise Refusal(f"Cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        futures = {client.submit(attempt, _plan, item, options, pure=False): item for item in items}
        for future in as_completed(futures):
            lost = Outcome("broken", "Every worker that took this case died, or the cluster went away.")
            yield futures[future], future.result() if future.status == "finished" else lost


def _row(item: Item, outcome: Outcome | None) -> dict[str, Any]:
    row = dict.fromkeys(_COLUMNS, "") | {"case": item.case.name, "status": "not planned yet"}
    if result := _result(item.out):
        missed = [
            f"{g['structure']} {g['acceptable']}" for g in result["goals"] if g["mandatory"] and g["status"] == "missed"
        ]
        status, reason = ("planned", "") if result["passes"] else ("goal missed", "; ".join(missed))
        row |= {
            "patient_id": result["inputs"]["patient_id"],
            "status": status,
            "reason": reason,
            "folder": item.out.name,
        }
        goals = {f"{g['structure']} {g['goal'].split()[0]} {g['unit']}".strip(): g["value"] for g in result["goals"]}
        return row | {"beams": len(result["beams"]), "mu_per_gy": result["mu_per_gy"]} | goals
    return (
        row | {"status": "refused" if outcome.kind == "refused" else "failed", "reason": outcome.value}
        if outcome
        else row
    )


def _write_summary(rows: Sequence[dict[str, Any]], out: Path) -> None:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: spreadsheet_text(value) for key, value in row.items()} for row in rows)
    replace_text(out / "summary.csv", table.getvalue())
    replace_text(out / "summary.html", render("batch", "beamwright_bridge", rows=rows))


def run_batch(
    root: Path, request: Request, out: Path, workers: int, scheduler: str | None, journal: Journal
) -> list[dict[str, Any]]:
    """Returns a row for each case. Cases that an earlier run planned are kept."""
    root, out, request = root.resolve(), out.resolve(), request.beside(Path.cwd())
    items, outcomes = _items(root, request, out), {}
    to_do, options = [item for item in items if not item.out.exists()], request.given()
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / ".batch.lock", timeout=0).acquire()
    except Timeout:
        raise Refusal(f"Another batch is writing to {out}.") from None
    except OSError as error:
        raise Refusal(f"Cannot write {out}: {error.strerror}.") from None
    with lock, journal.stage(f"{len(to_do)} cases"):
        try:
            running = _on_cluster(to_do, options, scheduler) if scheduler else _locally(to_do, options, workers)
            for item, outcome in running if to_do else ():
                outcomes[item] = outcome
                journal.advance(len(outcomes) / len(to_do))
        finally:
            for partial in out.glob(f"{PARTIAL_PREFIX}*"):
                shutil.rmtree(partial, ignore_errors=True)
            _write_summary(rows := [_row(item, outcomes.get(item)) for item in items], out)
    return rows
