"""What belongs to the ARCI paper or the DSLAM paper alone."""
