"""Assembles one agent's kernel, extensions and settings, and guards access to them."""
