"""Examining an episode of the network simulator."""

import numpy as np
from scipy.special import expit

from tocsin.console.examine.episodes import network_episode
from tocsin.netsim import record_episode


def steps_of(episode, folder):
    episode.save(folder / "episode.json")
    return network_episode(folder / "episode.json")(0)


def test_a_step_shows_what_its_action_answered(tmp_path):
    def clean(batch):
        return batch.index("make_safe", np.where(batch.seen.any(axis=1), batch.seen.argmax(axis=1), -1))

    steps = steps_of(record_episode("standard", "office", clean), tmp_path)[:-2]
    cleans = steps["action"].str.starts_with("make_safe")
    assert cleans.any()
    assert (cleans == ~steps["observation"].str.starts_with("0 of")).all()


def test_decoys_are_no_hosts_and_a_loss_is_told(tmp_path):
    def lay_decoys(batch):
        return batch.index("decoy", batch.length) if batch.length[0] < 2 else [-1]

    episodes = (record_episode("deception", "office", lay_decoys, number) for number in range(50))
    episode = next(each for each in episodes if max(each.frames[-1].seen, default=0) >= each.hosts)
    steps, real = (
        steps_of(episode, tmp_path),
        [node for node in episode.frames[-1].seen if node < episode.hosts],
    )
    assert round(expit(steps["belief"][-1]) * episode.hosts) == len(real)
    assert steps["observation"][-1].endswith("blue loses")
