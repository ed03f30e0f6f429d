"""Where a watcher reads: files, pipes, the journal, syslog and a search index."""
