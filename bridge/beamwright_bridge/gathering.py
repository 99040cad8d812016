"""Whether an export is complete, and if so what its job is to do. Nothing is guessed."""

import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from beamwright import Refusal
from beamwright.machine.linac import load_machine
from beamwright.planning.protocol import load_protocol
from beamwright.planning.request import FILE_OPTIONS, Request
from beamwright_bridge.exchange import UNREADABLE
from beamwright_bridge.jobs import PLAN_OF_JOB
from beamwright_bridge.site import DEFAULT_ROUTE, Route, Site
from beamwright_bridge.store import Row, Store

GENERIC_NAME = "GENERIC"


@dataclass(frozen=True)
class Wait:
    reason: str
    timed: bool = False  # Whether time alone will end it


@dataclass(frozen=True)
class Work:
    task: dict[str, Any]
    fingerprint: str  # Equal for the same inputs and request
    anatomy_digest: str | None
    protocol: str
    night: bool = False


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(json.dumps(list(parts), default=str).encode()).hexdigest()


def _digest_of(objects: Iterable[Row]) -> str:
    return _digest(sorted((one["patient_id"], one["uid"], one["digest"]) for one in objects))


def check_machine(site: Site, name_or_path: str) -> None:
    machine = load_machine(name_or_path)
    if not machine.commissioned and machine.name != GENERIC_NAME and not site.acknowledge_uncommissioned:
        raise Refusal(
            f"The machine {machine.name} is not commissioned, yet its plans would go out under that name. "
            "Commission it, or put `acknowledge_uncommissioned: true` in the site file."
        )


class Gatherer:
    def __init__(self, site: Site, store: Store) -> None:
        self._site, self._store = site, store

    def _objects(self, kind: str, patient_id: str) -> list[Row]:
        return self._store.rows(
            "SELECT * FROM objects WHERE patient_id = ? AND kind = ? AND current ORDER BY id", patient_id, kind
        )

    def _asked(self, export: Row) -> Request:
        """What came with the export. Whoever can export may choose options, but may not name the service's files."""
        text = export["request"]
        if text is None and export["folder"]:
            folders = map(str, (PurePosixPath(export["folder"]), *PurePosixPath(export["folder"]).parents))
            text = next(
                filter(
                    None,
                    (self._store.value("SELECT request FROM folder_requests WHERE folder = ?", f) for f in folders),
                ),
                None,
            )
        values = json.loads(text or "{}")
        if UNREADABLE in values:
            raise Refusal(str(values[UNREADABLE]))
        request = Request.checked(values, "The request")
        if named := sorted(request.model_fields_set & set(FILE_OPTIONS) - {"protocol", "tangents"}):
            raise Refusal(
                f"A request that comes with an export cannot set {named[0]}. Give it a route in the site file."
            )
        if request.protocol and request.protocol.lower() not in self._site.protocol_files:
            raise Refusal(
                f"The site has no protocol {request.protocol!r}, only {', '.join(self._site.protocol_files)}."
            )
        return request

    def _images(self, export: Row, structure_set: Row, planned_before: bool) -> list[Row] | Wait:
        listed, images = set(json.loads(structure_set["slices"])), self._objects("ct", export["patient_id"])
        series = {image["series"] for image in images if image["uid"] in listed} or {structure_set["series"]} - {""}
        images = [
            one for one in images if one["frame"] == structure_set["frame"] and (not series or one["series"] in series)
        ]
        if not images:
            return Wait("Its CT has not arrived: no slice has this patient ID, frame of reference and series.")
        missing = listed - {image["uid"] for image in images}
        if missing and missing != listed:
            return Wait(f"{len(missing)} of the {len(listed)} CT slices that the structure set lists have not arrived.")
        unsure = missing or not listed or planned_before
        if (
            unsure
            and not export["answer"]
            and time.time() - max(one["received_at"] for one in images) < self._site.quiet_s
        ):
            return Wait(f"Waiting until no slice has arrived for {self._site.quiet_s:g} s.", timed=True)
        return images

    def _tangents(self, export: Row, route: Route, named: str | None) -> list[Row] | Wait:
        plans = [plan for plan in self._objects("plan", export["patient_id"]) if plan["mark"] is None]
        if named:
            file_name = PurePosixPath(named.replace("\\", "/")).name
            plans = [plan for plan in plans if named in (plan["uid"], plan["label"]) or file_name == plan["file_name"]]
            if len(plans) > 1:
                raise Refusal(f"Several plans are called {named!r}. Name the tangents by their UID.")
            return plans or Wait(f"The plan {named!r}, with the tangents, has not arrived.")
        plans = [plan for plan in plans if plan["refers_to"] == export["uid"]]
        if not plans and not export["answer"] and time.time() - export["arrived_at"] < route.wait_for_tangents_s:
            return Wait(f"Waiting up to {route.wait_for_tangents_s:g} s for a plan with tangents.", timed=True)
        return plans

    def case(self, export: Row, earlier: Row | None) -> Work | Wait:
        """`earlier` is the export's last job that got as far as having all its inputs."""
        site = self._site
        if not (structure_set := self._store.row("SELECT * FROM objects WHERE id = ?", export["object_id"])):
            return Wait("The request has arrived, but not its structure set.")
        route = site.all_routes.get(export["route"], site.all_routes[DEFAULT_ROUTE])
        if route.wait_for_request and not export["request_id"] and not export["answer"]:
            return Wait("The structure set has arrived, but not its request.")
        new_slices = "SELECT 1 FROM objects WHERE patient_id = ? AND kind = 'ct' AND id > ?"
        changing = earlier and self._store.row(new_slices, export["patient_id"], json.loads(earlier["task"])["newest"])
        if isinstance(images := self._images(export, structure_set, bool(changing)), Wait):
            return images
        answer = Request.checked(json.loads(export["answer"] or "{}"), "The answer")
        request = site.request_for(route, answer.over(self._asked(export)))
        if not request.protocol:
            raise Refusal("No route and no request names a protocol. Release the job with --protocol.")
        protocol = load_protocol(request.protocol)
        request.check_for(protocol.site)
        check_machine(site, request.machine)
        plans = self._tangents(export, route, request.tangents) if protocol.site == "breast" else []
        if isinstance(plans, Wait):
            return plans
        options = request.model_dump(mode="json", exclude_defaults=True)
        anatomy_digest, objects = _digest_of([structure_set, *images]), [structure_set, *images, *plans]
        meaning = {key: value for key, value in options.items() if key not in ("protocol", "machine")}
        fingerprint = _digest([anatomy_digest, _digest_of(plans), meaning, protocol, load_machine(request.machine)])
        if request.tangents:
            options["tangents"] = str(self._store.spool / plans[0]["file"])
        task = {
            "files": [one["file"] for one in objects],
            "request": options,
            "newest": max(one["id"] for one in objects),
        }
        return Work(task, fingerprint, anatomy_digest, protocol.name, route.night and not export["answer"])

    def dose(self, export: Row) -> Work | Wait | None:
        """None if it is the dose of a plan that is not ours."""
        store, patient = self._store, export["patient_id"]
        dose = store.rows("SELECT * FROM objects WHERE id = ?", export["object_id"])[0]
        theirs = next((plan for plan in self._objects("plan", patient) if plan["uid"] == dose["refers_to"]), None)
        ours = store.rows(
            "SELECT * FROM jobs WHERE patient_id = ? AND frame = ? AND state = 'planned' AND NOT purged",
            patient,
            dose["frame"],
        )
        jobs = [job for job in ours if job["plan_uid"] == dose["refers_to"]]
        if chosen := json.loads(export["answer"] or "{}").get(PLAN_OF_JOB):
            jobs = [job for job in ours if job["id"] == chosen]
        elif not jobs and theirs and theirs["mark"] is None:
            return None
        elif not jobs:
            jobs = [job for job in ours if job["plan_uid"].endswith(theirs["mark"] if theirs else "")]
        if not theirs and not export["answer"] and time.time() - export["arrived_at"] < self._site.quiet_s:
            return Wait(f"Waiting up to {self._site.quiet_s:g} s for the TPS's copy of the plan.", timed=True)
        if len(jobs) != 1:
            numbers = ", ".join(str(job["id"]) for job in jobs or ours) or "none"
            raise Refusal(f"It is unclear which plan this dose is of. Release it with --plan-of-job: {numbers}.")
        if "dose" in json.loads(jobs[0]["task"]) and not export["answer"]:
            raise Refusal(f"Job {jobs[0]['id']} is already tuned to the TPS's dose. Release this to tune it once more.")
        task = {"plan_of_job": jobs[0]["id"], "dose": dose["file"], "tps_plan": theirs and theirs["file"]}
        return Work(
            task, _digest([jobs[0]["plan_uid"], dose["digest"]]), jobs[0]["anatomy_digest"], jobs[0]["protocol"]
        )

    def images(self, export: Row) -> Wait | None:
        """None once the CT has a structure set."""
        frame = self._store.value("SELECT frame FROM objects WHERE id = ?", export["object_id"])
        if any(one["frame"] == frame for one in self._objects("structure_set", export["patient_id"])):
            return None
        if time.time() - export["arrived_at"] < self._site.quiet_s:
            return Wait("", timed=True)  # Every export passes through here, and needs no job of its own for that.
        return Wait("A CT has arrived, but no structure set for it.")
