"""A seeded generator of kernels, each written once for Tenon and for plain C."""
