"""Numbers in languages other than English, for `normalize: locale`."""
