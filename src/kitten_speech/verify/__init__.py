"""Gates, benchmarks and stand-ins. Nothing that serves speech imports this package."""
