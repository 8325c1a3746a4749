"""Long jobs: how they say how far they are, and how they spread over cores or a cluster."""
