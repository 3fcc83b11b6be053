"""Does this water have two kinds of local order? After Soto et al., arXiv:1707.04593."""
