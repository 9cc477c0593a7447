"""Builds the cases, races the contenders and reports. Whatever is timed loops in C."""
