"""Time CSLE's stopping environment, and print its steps a CPU second. `solvers.py --csle` runs this.

CSLE opens a socket to a public address and looks for a database, so this runs only where there is no network
(`unshare -n`), with both stubbed. It needs a virtual environment of its own: see docs/benchmarks/stopping.md.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np


def environment(folder):
    from csle_common.dao.training.player_type import PlayerType
    from csle_common.dao.training.random_policy import RandomPolicy
    from gym_csle_stopping_game.dao.stopping_game_config import StoppingGameConfig
    from gym_csle_stopping_game.dao.stopping_game_defender_pomdp_config import StoppingGameDefenderPomdpConfig
    from gym_csle_stopping_game.envs.stopping_game_pomdp_defender_env import StoppingGamePomdpDefenderEnv
    from gym_csle_stopping_game.util.stopping_game_util import StoppingGameUtil as Util

    rewards = {"R_SLA": 1, "R_INT": -5, "R_COST": -5, "R_ST": 5, "L": 3}
    game = StoppingGameConfig(
        env_name="benchmark",
        T=Util.transition_tensor(3),
        O=Util.observation_space(100),
        Z=Util.observation_tensor(100),
        R=Util.reward_tensor(**rewards),
        S=Util.state_space(),
        A1=Util.defender_actions(),
        A2=Util.attacker_actions(),
        b1=Util.b1(),
        save_dir=folder,
        checkpoint_traces_freq=10**9,
        save_trace=False,
        **rewards,
    )
    onset = np.array([[0.9, 0.1], [1.0, 0.0], [0.9, 0.1]])
    attacker = RandomPolicy(PlayerType.ATTACKER, list(game.A2), onset)
    return StoppingGamePomdpDefenderEnv(StoppingGameDefenderPomdpConfig("benchmark", game, attacker))


def main():
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        sys.exit("this has a route to a network; run it under: unshare -n")
    sys.modules["csle_common.metastore.metastore_facade"] = mock.MagicMock()
    stub = mock.patch("csle_common.util.general_util.GeneralUtil.get_host_ip", return_value="127.0.0.1")
    with stub, tempfile.TemporaryDirectory() as folder:
        env, steps = environment(folder), 10_000
        seen, started = env.reset()[0], time.process_time()
        for _ in range(steps):
            seen, _, ended, cut, _ = env.step(int(seen[1] > 0.5))
            if ended or cut:
                seen = env.reset()[0]
        print(steps / (time.process_time() - started))


if __name__ == "__main__":
    main()
