"""The figures. Each function takes a study and gives a drawing, or None if there is nothing to draw."""
