"""Agent snapshots, the saved-agent file format, and knowledge transfer between agents."""
