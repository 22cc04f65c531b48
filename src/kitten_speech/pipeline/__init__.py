"""The one way from a request to audio, its word times and its subtitles."""
