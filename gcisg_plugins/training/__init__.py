"""What the three hosts share, free of any of them: the training step, weights and run folders."""
