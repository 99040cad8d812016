# The acceptance test's fixed pattern. It is refused for anything but the phantom from `beamwright acceptance`.
format: 1
name: acceptance
site: acceptance
prescription: 2/1
valid_for: {total_gy: [2, 2], fraction_gy: [2, 2]}
goals:
  - {structure: target, goal: mean >= 80%, mandatory: true}
