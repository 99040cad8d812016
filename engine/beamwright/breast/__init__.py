"""The whole-breast planner, after Sheng et al. 2019."""
