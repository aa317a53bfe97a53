"""Values of divergences between samples."""
