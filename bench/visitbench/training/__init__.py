"""The one torch loop, ragged batches, and the layers and losses that several models use."""
