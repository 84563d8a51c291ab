"""Sources, tasks, reference tables and the simulator."""
