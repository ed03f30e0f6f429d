"""The main job in sentences and tables, which the terminal, the reports and the console share."""
