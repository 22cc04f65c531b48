"""Times the words of a model that has no durations of its own, with a speech recognizer."""
