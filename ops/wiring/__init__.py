"""The one place that knows which services, containers and engines a project uses."""
