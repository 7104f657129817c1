"""From a candidate to its network: the graph, the torch modules and the weights."""
