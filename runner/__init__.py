"""The worker: it observes, steps the jobs, and acts through the outbox and sessions."""
