"""English written forms. Each module has some types of span, with a reader and a verbalizer for each."""
