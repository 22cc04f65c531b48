"""The interface between the pipeline and a model in memory, and what engines share."""
