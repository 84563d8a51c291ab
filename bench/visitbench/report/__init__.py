"""Tables, figures and the page, derived from the store."""
