from support import result, run


def test_flags_override_the_exports_request(export, tmp_path):
    (export / "request.yaml").write_text("protocol: lung-60-30\nangles: 0,90\nprescription: 50/25\n")
    assert run("plan", export, "--angles", "0,200,270", "--out", tmp_path / "out") == 0
    stored = result(tmp_path / "out")
    assert [beam["gantry_deg"] for beam in stored["beams"]] == [0, 200, 270]
    assert stored["settings"]["fractions"] == 25
    names = {"rtplan.dcm", "rtdose.dcm", "fluence", "report.html", "result.json", "state.npz"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == names


def test_a_refusal_is_one_line_and_leaves_nothing(export, tmp_path, capsys):
    (export / "CT.0009.dcm").unlink()
    assert run("plan", export, "--protocol", "lung-60-30", "--out", tmp_path / "out") == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith("Refused: CT slices are missing")
    assert [path.name for path in tmp_path.iterdir()] == ["export"]


def test_the_demo(tmp_path):
    assert run("demo", "--out", tmp_path / "demo") == 0
    assert result(tmp_path / "demo" / "lung")["passes"]
