"""Learn a planted POMDP from random play, plan on it, and try the plan in the true model."""

import latent_tensor as lt

planted = lt.datasets.make_pomdp(n_states=3, n_actions=2, n_observations=6, n_steps=20_000)
truth = lt.POMDP.from_tables(planted.tables)
model = lt.POMDP(3).fit(planted.steps)

learnt = truth.evaluate(model.plan(100), n_episodes=500)
best = truth.evaluate(truth.plan(100), n_episodes=500)
print(f"Planned on the learnt model: {learnt.value:.2f} ± {learnt.error:.2f}")
print(f"Planned on the true model:   {best.value:.2f} ± {best.error:.2f}")
print(f"Reward a step at random:     {truth.average_reward():.3f}")
print(f"Without memory, at best:     {truth.average_reward(model.memoryless_policy()):.3f}")
