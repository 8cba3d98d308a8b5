"""Stopped ranks hold up nobody who does not need them."""

from harness import usual_backends
from harness.job import UNANSWERED

BUDGET = 512 << 10


@usual_backends("auto")
def test_message_arrives_while_stopped_ranks_hold_the_budget(make_cluster, backend, tmp_path):
    """Up to eight budgets may be fetched before a sender stops, so each message is sixteen."""
    launch = make_cluster(hosts=5).start(f"--size {16 * BUDGET} --signals {tmp_path} bystander",
                                         backends=backend, transfer_budget=BUDGET)
    launch.finish().succeeded(UNANSWERED).assert_carried_by(backend)
