"""What the figures allow to be said: of a task with several models or one, and of the run."""
