"""A program's points side by side: the best, its ties, and the speed-up along a parameter."""
