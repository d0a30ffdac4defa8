"""A problem as a compiled closed loop, and the jobs that most estimators need."""
