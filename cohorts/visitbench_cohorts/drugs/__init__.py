"""From the drugs that the data names to the drugs that models see."""
