"""A benchmarking harness for models of patients' visit histories."""
