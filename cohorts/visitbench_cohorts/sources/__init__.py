"""One reader for each kind of data. All of them end in the types of `records`."""
