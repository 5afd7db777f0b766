"""Gordon and Subramanian's study of action selection learning."""
