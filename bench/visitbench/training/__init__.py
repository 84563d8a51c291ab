"""The one torch loop, its checkpoints and its batches of codes."""
