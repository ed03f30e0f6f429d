# Every key is optional; docs/reference/watch.md has them all.
protect:                    # never blocked, beside this host and its gateways
  - 192.0.2.0/28
max_blocks_per_hour: 200
silent_after: 1h
# notify:                   # sent in a dry run too; try it with `tocsin manage notify --config FILE`
#   - slack://TOKEN_A/TOKEN_B/TOKEN_C
#   - {url: "pagerduty://INTEGRATION_KEY@API_KEY", kinds: [health]}
# fleet: rediss://:PASSWORD@redis.example.org:6379
# webhook: https://soar.example.org/hooks/tocsin
# commands: {notify: [logger, -t, tocsin, "alarm {id} on {source}"]}
# adapt: {every: 6h, window: 7d}
