"""Makes and checks the tensors that stand for a voice."""
