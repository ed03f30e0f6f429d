"""Where decisions go: the firewall, commands, files, webhooks, chat rooms and the fleet."""
