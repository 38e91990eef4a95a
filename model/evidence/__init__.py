"""What the graph, the text and the images say about a candidate, beyond its embedding score."""
