"""The types that models, cohorts and the harness share."""
