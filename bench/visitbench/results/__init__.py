"""Entries and their scores, the files made from them, and trained models."""
