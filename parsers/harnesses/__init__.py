"""General benchmark tools, and the histories that github-action-benchmark keeps of them."""
