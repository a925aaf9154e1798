"""Other people's agents, in Python or as UGI engines, and our own agents as engines for other people."""
