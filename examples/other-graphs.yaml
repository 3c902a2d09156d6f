# Four families with images and depth-3 goals that CT28 lacks, to test an advisor trained there:
# repertoire run examples/other-graphs.yaml --method amsc-plus --set method.advisor=advisor.json
extends: ct8
name: other-graphs
tasks:
  - {name: E-D2, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 2, image_seed: 5, goal: [1, 1]}}
  - {name: F-D2, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 2, image_seed: 6, goal: [0, 0]}}
  - {name: G-D2, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 2, image_seed: 7, goal: [0, 1]}}
  - {name: H-D2, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 2, image_seed: 8, goal: [1, 0]}}
  - {name: E-D3, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 3, image_seed: 5, goal: [1, 1, 1]}}
  - {name: F-D3, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 3, image_seed: 6, goal: [0, 0, 0]}}
  - {name: G-D3, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 3, image_seed: 7, goal: [0, 1, 1]}}
  - {name: H-D3, env: repertoire/CTGraph-v0, score: [0, 1], kwargs: {depth: 3, image_seed: 8, goal: [1, 0, 1]}}
