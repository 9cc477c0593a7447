"""The peers that are driven from Python."""
