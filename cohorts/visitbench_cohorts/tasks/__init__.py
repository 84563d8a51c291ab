"""From records to the examples of each paper."""
