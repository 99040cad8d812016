"""The figures that a plan of a real lung case must reach."""

from support import judge, real_case, run

LIMITS = {"target_d2_pct": 107, "body_max_pct": 110, "cord_max_gy": 45, "mu_per_gy": 450}
CASE_LIMITS = {
    "lung-right": {"lungs_mean_gy": 14, "lungs_v20gy_pct": 23, "heart_mean_gy": 12.5, "esophagus_mean_gy": 10},
    "lung-left": {"lungs_mean_gy": 13.5, "lungs_v20gy_pct": 22},
}


def judged_on_a_real_case(name, out, *options):
    assert run("plan", real_case(name), "--protocol", "lung-60-30", "--out", out, *options) == 0
    scores = judge(real_case(name), out, "PTV-1", 60, 30)
    assert scores["faults"] == []
    assert 99.5 <= scores["target_d95_pct"] <= 101
    assert scores["paddick"] >= 0.88
    assert {key: scores[key] for key, most in (LIMITS | CASE_LIMITS[name]).items() if scores[key] > most} == {}
    return scores
