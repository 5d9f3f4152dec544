"""Events, and what is made of them: the hash chain, the lineage and deliveries."""
