"""Evidence weighed along the calls between services, into suspects and a verdict."""
