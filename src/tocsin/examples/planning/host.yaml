# Our own. One host, which an intruder first probes and then takes. A check costs little and sees better than
# the alerts do; a restore costs more, and evicts the intruder.
discount: 0.95
states: [clean, probed, compromised]
actions: [wait, check, restore]
observations: [quiet, alert, malware]
start: clean
transitions:
  "*":
    clean: {clean: 0.95, probed: 0.05}
    probed: {clean: 0.1, probed: 0.6, compromised: 0.3}
    compromised: {compromised: 1}
  restore:
    "*": {clean: 1}
emissions:
  "*":
    clean: {quiet: 0.9, alert: 0.1}
    probed: {quiet: 0.4, alert: 0.6}
    compromised: {quiet: 0.7, alert: 0.3}
  check:
    clean: {quiet: 0.9, alert: 0.1}
    probed: {quiet: 0.4, alert: 0.6}
    compromised: {quiet: 0.07, alert: 0.03, malware: 0.9}
rewards:
  wait: {compromised: -4}
  check: {"*": -0.5, compromised: -4.5}
  restore: -10
