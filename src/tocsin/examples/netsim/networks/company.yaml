# Made up: a company with two ways in from outside. `simulate`, `invest` and `twin loop` all read this file.
nodes:
  web: {entry: true, vulnerability: 0.7, services: [nginx], weakness: key}
  portal: {entry: true, vulnerability: 0.4, services: [nginx], weakness: password}
  cache: {vulnerability: 0.7, services: [redis], weakness: redis}
  app: {vulnerability: 0.5, services: [nginx], weakness: key, value: 2}
  jump: {vulnerability: 0.4, weakness: reuse, value: 2}
  desk-1: {vulnerability: 0.7, weakness: password}
  desk-2: {vulnerability: 0.6, weakness: reuse}
  desk-3: {vulnerability: 0.8, weakness: password}
  wiki: {vulnerability: 0.6, services: [nginx], weakness: key, value: 2}
  queue: {vulnerability: 0.5, services: [redis], weakness: redis, value: 2}
  build: {vulnerability: 0.5, weakness: reuse, value: 3}
  backup: {vulnerability: 0.3, weakness: reuse, value: 5}
  database: {high_value: true, vulnerability: 0.4, services: [redis], weakness: redis, value: 10}
edges:
  web: [cache, app]
  portal: [jump, wiki]
  app: [cache, queue]
  jump: [desk-1, desk-2, build]
  wiki: [desk-1, desk-3]
  desk-2: [desk-3]
  build: [queue, backup]
  database: [queue, backup]
