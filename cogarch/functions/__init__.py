"""The right-hand-side functions that rule actions can call."""
