"""Our own shortcuts, each beside the plain way."""
