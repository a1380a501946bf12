# Runs the real stages over a store that fails.
