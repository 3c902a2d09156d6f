# Far outside `hoppers`, for naming.py.
tasks:
  - name: three-times-the-mass
    env: Hopper-v5
    wrappers: [{wrapper: "repertoire.tasks.physics:changed_physics", kwargs: {mass: 3}}]
    score: [0, 3000]
  - {name: reversed, env: Hopper-v5, wrappers: ["repertoire.tasks.physics:Reversed"], score: [0, 3000]}
