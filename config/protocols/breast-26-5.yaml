# Whole-breast tangents. Organ limits follow FAST-Forward, with RTOG 1005's heart mean scaled to 26 Gy, at second hand:
# review them before use. The target is evaluated 5 mm inside the skin. Goals are in order of priority.
format: 1
name: breast-26-5
site: breast
prescription: 26/5
valid_for: {total_gy: [26, 26], fraction_gy: [5.2, 5.2]}
normalise: V100% >= 85%
target_range_pct: [100, 104]
smoothness: 0.7
max_mu_per_gy: 400
goals:
  - {structure: heart, goal: mean <= 2.08Gy, acceptable: 2.6Gy, mandatory: true}
  - {structure: target, goal: V95% >= 95%, acceptable: V90% >= 90%, mandatory: true}
  - {structure: target, goal: V100% >= 85%, acceptable: 70%}
  - {structure: body, goal: D0.03cc <= 107.5%, acceptable: 110%, mandatory: true}
  - {structure: body, goal: V105% <= 15cc, acceptable: 200cc}
  - {structure: ipsilateral_lung, goal: V8Gy <= 15%, acceptable: 20%, mandatory: true}
  - {structure: heart, goal: V7Gy <= 5%}
  - {structure: heart, goal: V1.5Gy <= 30%}
  - {structure: target, goal: V105% <= 5%}
  - {structure: target, goal: V107% <= 2%}
spare: {ipsilateral_lung: 0.6, heart: 1, contralateral_breast: 1, body: 0.3}
