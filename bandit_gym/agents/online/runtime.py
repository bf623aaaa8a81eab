"""What a live agent keeps beside its state."""

from dataclasses import dataclass

from bandit_gym.agents.online.contexts import Names
from bandit_gym.agents.online.labels import Labels
from bandit_gym.core.lanes import Turn


@dataclass(slots=True)
class Runtime:
    labels: Labels
    turn: Turn  # Where Python and the compiled code exchange the context, the arm and the reward.
    unanswered: int = 0  # Acts that no update has followed yet.
    awaited: int = -1  # The arm of the latest act, until an update.
    feature_names: Names = None
    has_replaced_state: bool = False

    def answer(self, acts: int) -> None:
        self.unanswered, self.awaited = self.unanswered - acts if self.unanswered > acts else 0, -1
