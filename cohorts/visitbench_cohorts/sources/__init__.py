"""One reader for each kind of data. A source knows its files, and nothing about tasks."""
