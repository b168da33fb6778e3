"""What the product does: datasets, jobs, analyses, results and figures."""
