# The loop on three hosts, with too few episodes to trust its figures. For a first look, and for tests.
network:
  nodes:
    web: {entry: true, vulnerability: 0.8, services: [nginx], weakness: key}
    jump: {vulnerability: 0.8, weakness: reuse}
    database: {high_value: true, vulnerability: 0.8, services: [redis], weakness: redis}
  edges: [[web, jump], [jump, database]]
steps: 24
rounds: 1
recording: 8
validation: 4
episodes: 4
