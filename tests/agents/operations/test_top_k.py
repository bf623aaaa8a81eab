"""Several arms at once."""

import pytest
from histories import (
    taught,
)

from bandit_gym import InputError, agents


def test_top_ranks_by_the_scores():
    agent = taught(agents.Greedy(list("abcd")), ("a", 2), ("b", 4), ("c", 1), ("d", 3))
    assert agent.top(3) == ["b", "d", "a"]
    assert agent.top(2, available=["a", "c", "d"]) == ["d", "a"]
    with pytest.raises(InputError, match="k is 5"):
        agent.top(5)
