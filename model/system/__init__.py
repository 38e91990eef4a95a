"""Files, caches, compiled code and hardware."""
