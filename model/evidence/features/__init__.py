"""What the re-ranker sees of each candidate. Each family's module declares its features and fills them in."""
