"""From the drugs, diagnoses and procedures that the data names to the codes that models see."""
