import csv
import shutil
import sys
import threading

import pytest

from bridge_support import exported, free_port, running, until, with_moved_target
from support import result, run

OPTIONS = ["--protocol", "lung-60-30", "--angles", "0,200,280"]


def summary(out):
    with (out / "summary.csv").open() as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def test_a_tree_with_bad_cases_and_a_resumed_run(tmp_path):
    root, out = tmp_path / "root", tmp_path / "root" / "plans"
    exported(root / "deep" / "er", "A")
    (exported(root, "=Cut") / "CT.0004.dcm").unlink()
    (exported(root, "Bare") / "RS.dcm").unlink()
    (root / "flat").mkdir()
    for name in "BC":
        for path in exported(tmp_path, name).iterdir():
            shutil.move(path, root / "flat" / f"{name}{path.name}")
    assert run("batch", root, *OPTIONS, "--out", out) == 1
    rows = summary(out)
    expected = {
        "'=Cut": "refused",
        "Bare": "refused",
        "deep/er/A": "planned",
        "flat/BRS.dcm": "planned",
        "flat/CRS.dcm": "planned",
    }
    assert {case: row["status"] for case, row in rows.items()} == expected
    assert "slices are missing" in rows["'=Cut"]["reason"] and rows["flat/CRS.dcm"]["patient_id"] == "C"
    assert 'href="./deep-er-A/report.html"' in (out / "summary.html").read_text()
    first = {name: result(out / name)["plan_uid"] for name in ("deep-er-A", "flat-BRS-dcm")}
    exported(root, "=Cut"), exported(root, "Bare"), exported(root / "deep" / "er", "A", with_moved_target)
    assert run("batch", root, *OPTIONS, "--out", out) == 0
    assert first == {name: result(out / name)["plan_uid"] for name in first}
    assert summary(out)["deep/er/A"]["folder"] == "deep-er-A_2"


def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    for number in range(6):
        exported(tmp_path / "root", f"P{number}")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address, ports, statuses = cluster.scheduler_address, [free_port(), free_port()], []
        worker = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--nthreads",
            1,
            "--no-nanny",
            "--no-dashboard",
            "--host",
            "127.0.0.1",
        ]
        with (
            running([*worker, "--worker-port", ports[0]], ports[0]) as doomed,
            running([*worker, "--worker-port", ports[1]], ports[1]),
        ):
            until(lambda: len(cluster.scheduler.workers) == 2)
            batch = threading.Thread(
                target=lambda: statuses.append(
                    run("batch", tmp_path / "root", *OPTIONS, "--out", tmp_path / "out", "--scheduler", address)
                )
            )
            batch.start()
            until(lambda: list((tmp_path / "out").glob("P*")))
            assert all(one.processing for one in cluster.scheduler.workers.values())
            doomed.kill()
            batch.join(120)
    assert statuses == [0]
    assert [row["status"] for row in summary(tmp_path / "out").values()] == ["planned"] * 6
