"""Systems, policies and costs."""
