"""Diagrams of an agent, for image files and notebooks."""

from cogarch.display.files import DisplayError, draw_goal_stack, draw_memory

__all__ = ["DisplayError", "draw_goal_stack", "draw_memory"]
