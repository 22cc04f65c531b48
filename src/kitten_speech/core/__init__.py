"""The plain types that every layer shares: requests, options, capabilities and jobs."""
