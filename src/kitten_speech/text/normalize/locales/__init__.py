"""Numbers, money, units, dates and times in languages other than English."""
