"""Encoders, tokens and the networks that read notes."""
