"""Our CPU decodes against kittenml and against the machine."""
