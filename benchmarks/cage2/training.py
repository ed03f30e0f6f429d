"""Fit the value network that `tocsin.cage2.Defender` ships with, by TD(λ) on our simulator. Needs torch.

    python benchmarks/cage2/training.py [--rounds 3000] [--out FILE]

The learner sees what the defender sees. It is paid the damage that its belief expects, which has the true mean
and less noise. It explores, and its returns are corrected for what each detour cost.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from tocsin.cage2 import Batch
from tocsin.cage2 import scenario as s
from tocsin.cage2.belief import first_beliefs, update
from tocsin.cage2.value import DISCOUNT, FEATURES, WEIGHTS, WIDTHS, Network, action_values, features

GAMES, STEPS, ROOM, MINIBATCH, LAMBDA = 256, 48, 48, 512, 0.7
WORST = -30.0  # a lost game's exact value is of no use, and would swamp the small differences that are
FRESH = first_beliefs(1, ROOM, np.arange(len(s.ATTACKERS)))


def restart(batch, beliefs, which):
    batch.reset(which)
    for array, fresh in zip(beliefs, FRESH, strict=True):
        array[which] = fresh


def play(network, batch, beliefs, rng, temperature):
    """Play on for STEPS. Returns the inputs just after blue's actions, their λ-returns, and the mean reward."""
    games, inputs = np.arange(GAMES), np.empty((STEPS, GAMES, FEATURES), np.float32)
    best, taken, damages, rewards, sound = np.empty((5, STEPS, GAMES))
    # Some games wander, to learn the way back from mistakes.
    wandering = rng.choice([0.0, 0.03, 0.15], GAMES, p=[0.6, 0.3, 0.1])
    for t in range(STEPS):
        values = action_values(network, beliefs)
        scores, allowed = values.copy(), np.nonzero(values > -np.inf)
        heat = np.where(rng.random(GAMES) < wandering, 100, temperature)
        scores[allowed] += heat[allowed[0]] * rng.gumbel(size=len(allowed[0]))
        actions = scores.argmax(axis=1)
        inputs[t], best[t] = features(beliefs, actions), values.max(axis=1)
        restores = actions >= s.FIRST_ON_HOST + s.N_HOSTS * s.RESTORE
        taken[t] = values[games, actions] + restores * s.RESTORE_COST / 10
        rewards[t] = batch.step(actions)
        update(beliefs, actions, batch.states["observation"].copy(), damages[t])
        sound[t] = beliefs.counts > 0  # a belief with so little room can lose the true state
        restart(batch, beliefs, sound[t] == 0)
    targets, error = np.empty((STEPS - 1, GAMES)), np.zeros(GAMES)
    for t in reversed(range(STEPS - 1)):
        later = np.maximum(DISCOUNT * (best[t + 1] + LAMBDA * error) - damages[t], WORST)
        targets[t] = np.where(sound[t], later, taken[t])
        error = targets[t] - taken[t]
    return inputs[:-1].reshape(-1, FEATURES), targets.ravel(), rewards[:, wandering == 0].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    rng = np.random.default_rng(options.seed)
    shapes = {(FEATURES, WIDTHS[0]): 0.08, WIDTHS: 0.1, (WIDTHS[1],): 0.1}
    first, second, last = (torch.nn.Parameter(torch.randn(shape) * size) for shape, size in shapes.items())
    bias = torch.nn.Parameter(torch.full((WIDTHS[1],), 0.5))
    last.data = -last.data.abs()
    optimiser = torch.optim.Adam([first, second, bias, last], fused=True)
    network = Network(*(each.detach().numpy() for each in (first, second, bias, last)))  # shares their memory
    batch = Batch(["b-line", "meander", "meander"], GAMES, rng)
    beliefs, means = first_beliefs(GAMES, ROOM, np.arange(len(s.ATTACKERS))), []
    for done in range(options.rounds):
        left = 1 - done / options.rounds
        optimiser.param_groups[0]["lr"] = 1.5e-3 * left**2 + 1e-5
        inputs, targets, mean = play(network, batch, beliefs, rng, 0.002 + 0.02 * left)
        restart(batch, beliefs, rng.random(GAMES) < 0.7)
        for rows in np.array_split(rng.permutation(len(inputs)), len(inputs) // MINIBATCH):
            found = ((torch.from_numpy(inputs[rows]) @ first).relu() @ second + bias).relu() @ last
            optimiser.zero_grad()
            torch.nn.functional.huber_loss(found, torch.from_numpy(targets[rows]).float(), delta=5).backward()
            optimiser.step()
        means.append(mean)
        if len(means) % 100 == 0 or len(means) == options.rounds:
            print(
                f"round {len(means)}: {np.mean(means[-100:]):.4f} a step, {time.process_time():.0f} s",
                flush=True,
            )
            np.savez_compressed(options.out, **network._asdict())


if __name__ == "__main__":
    main()
