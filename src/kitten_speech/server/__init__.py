"""OpenAI speech and MCP in front of real workers. Nothing here imports torch."""
