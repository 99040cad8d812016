"""Carry on from a finished plan."""

from dataclasses import replace

from beamwright.errors import Refusal
from beamwright.optimisation.loop import Optimiser
from beamwright.planning.journal import Journal
from beamwright.planning.plan import Plan
from beamwright.planning.request import Request

_ROUNDS = 3, 5  # Fewer than a first plan takes, since the start is good and a person is waiting.
_HEART_AT_STAKE = 0.03  # A mean dose, as a share of the prescription


def retuned(plan: Plan, request: Request, journal: Journal) -> Plan:
    """Optimise again under the request's emphasis and delivery."""
    setup = replace(plan.setup, request=request.over(plan.setup.request).model_copy(update={"polish": None}))
    if setup.protocol.site == "acceptance":
        raise Refusal("The acceptance pattern is fixed, and cannot be tuned.")
    setup.request.check_for(setup.protocol.site)
    with journal.stage("tuning"):
        return Plan.of(setup, Optimiser(setup).optimise(plan.fields, journal, plan, _ROUNDS), journal)


def with_trade_offs(plan: Plan) -> Plan:
    """With three alternatives: coverage, fewer hot spots, and the heart if it is at stake or else the lung."""
    setup = plan.setup
    heart = "heart" in setup.anatomy.structures and plan.statistics.mean_gy("heart")
    organ = "heart" if heart > _HEART_AT_STAKE * setup.prescription.total_gy else "lung"
    with plan.journal.stage("trade-offs"):
        requests = {
            aim: Request.checked({"emphasis": aim, "trade_offs": False}, aim)
            for aim in ("coverage", "hot-spots", organ)
        }
        return replace(
            plan, alternatives={aim: retuned(plan, one, plan.journal.carried_on()) for aim, one in requests.items()}
        )
