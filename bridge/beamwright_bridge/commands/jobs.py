"""`beamwright jobs`."""

import csv
import getpass
import json
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from beamwright.planning.request import Request
from beamwright_bridge import jobs
from beamwright_bridge.commands.common import Config, State, with_request
from beamwright_bridge.site import load_site
from beamwright_bridge.store import Store
from beamwright_bridge.text import printable, spreadsheet_text

app = typer.Typer(help="List, show, release, retry and cancel the service's jobs.")
JobId = Annotated[int, typer.Argument(metavar="JOB")]
AsJson = Annotated[bool, typer.Option("--json", help="For programs.")]
Most = Annotated[int, typer.Option(min=1, max=10**9, help="How many to list.")]


def _store(context: typer.Context, config: Path | None, state: Path | None) -> Store:
    """The options may stand before the sub-command or after it."""
    earlier = context.obj or {}
    state = state or earlier.get("state")
    return Store(state or load_site(config or earlier.get("config")).state)


@app.callback(invoke_without_command=True)
def _jobs(
    context: typer.Context, config: Config = None, state: State = None, most: Most = 50, as_json: AsJson = False
) -> None:
    context.obj = {"config": config, "state": state}
    if context.invoked_subcommand is None:
        list_jobs(context, most=most, as_json=as_json)


@app.command("list")
def list_jobs(
    context: typer.Context, config: Config = None, state: State = None, most: Most = 50, as_json: AsJson = False
) -> None:
    """Open jobs first, then the newest."""
    listed = jobs.listing(_store(context, config, state), most)
    line = "{id:>6}  {received}  {status:<10}  {patient_id:<14}  {protocol:<15}  {reason}"
    print(
        json.dumps(listed) if as_json else "\n".join(printable(line.format(**job)) for job in listed) or "No jobs yet."
    )


@app.command()
def show(context: typer.Context, job: JobId, config: Config = None, state: State = None) -> None:
    """One job, and what has happened to it."""
    store = _store(context, config, state)
    for key, value in jobs.described(store, jobs.get(store, job)).items():
        print(printable(f"{key.replace('_', ' '):<13}{'' if value is None else value}"))
    for event in store.rows("SELECT * FROM audit WHERE job_id = ? ORDER BY rowid", job):
        when = f"{datetime.fromtimestamp(event['at']):%Y-%m-%d %H:%M:%S}"
        print(printable(f"{when}  {event['event']} ({event['party']}) {event['detail']}"))


@app.command()
@with_request()
def release(
    context: typer.Context,
    job: JobId,
    request: Request,
    plan_of_job: Annotated[
        int | None, typer.Option(metavar="JOB", help="For a returned dose: whose plan it is of.")
    ] = None,
    config: Config = None,
    state: State = None,
) -> None:
    """Plan a held, waiting or deferred job now, with these options."""
    answer = request.beside(Path.cwd()).given() | ({jobs.PLAN_OF_JOB: plan_of_job} if plan_of_job else {})
    jobs.release(_store(context, config, state), job, answer, getpass.getuser())
    print(f"Released job {job}.")


@app.command()
def retry(context: typer.Context, job: JobId, config: Config = None, state: State = None) -> None:
    """Plan a failed job again, or send a plan where it has not arrived."""
    jobs.retry(_store(context, config, state), job, getpass.getuser())
    print(f"Retrying job {job}.")


@app.command()
def cancel(context: typer.Context, job: JobId, config: Config = None, state: State = None) -> None:
    """Stop a job, and send nothing more of it."""
    jobs.cancel(_store(context, config, state), job, getpass.getuser())
    print(f"Cancelled job {job}.")


@app.command()
def audit(context: typer.Context, config: Config = None, state: State = None) -> None:
    """Print the audit trail as CSV: what came from whom, and what went where."""
    store, writer, last = _store(context, config, state), csv.writer(sys.stdout, lineterminator="\n"), 0
    writer.writerow(["time", "event", "party", "job", "patient_id", "detail"])
    while events := store.rows("SELECT rowid, * FROM audit WHERE rowid > ? ORDER BY rowid LIMIT 10000", last):
        for last, at, *cells in events:  # noqa: B007
            writer.writerow([datetime.fromtimestamp(at).isoformat(timespec="seconds"), *map(spreadsheet_text, cells)])
