"""Sweeps of diffusion models over data of known dimension."""
