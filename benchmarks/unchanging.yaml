# A million steps of one task, in which any boundary that the agent notices is a false alarm.
steps_per_task: 1000448
eval_every: 51200
tasks:
  - {name: pendulum, env: Pendulum-v1, score: [-1200, -180]}
