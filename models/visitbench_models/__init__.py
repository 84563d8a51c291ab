"""The two papers' models: ARCI and DSLAM."""
