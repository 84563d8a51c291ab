"""The layers and losses that several networks share."""
