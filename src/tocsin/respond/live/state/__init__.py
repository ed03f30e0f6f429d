"""What a watcher keeps, and how an engineer looks into it and corrects it."""
